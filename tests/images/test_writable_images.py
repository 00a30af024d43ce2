"""--writable-image, --as-root and --commit."""

import json
import os
from contextlib import closing

import pytest

from support.batches import Batch, script
from support.images import Image, busybox, directory, file, symlink
from support.layers import snapshot
from support.named import Sandboxes

SECRET = "open-sesame-42"


@pytest.fixture
def root(store):
    layer = [
        *busybox(),
        directory("home", 0o711),
        file("testbed/main.py", "old\n"),
        file("testbed/gone", "gone\n"),
        file("testbed/package/module.py", "module\n"),
        file("opt/cache/entry"),
        file("opt/data/entry"),
        symlink("opt/link", "/etc"),
    ]
    return store.load(Image(layer, env=["MADE_BY=base"]).docker_layout("base"))


def on(cloche, image, commands, *arguments, **options):
    return cloche.run("--image", image, *arguments, "--", "sh", "-ec", commands, **options)


CHANGES = """
cd /testbed; echo new >>main.py; rm gone; mv package renamed; ln main.py twin; chmod 750 twin
cd /opt; rm -r cache data link; mkdir cache link; touch cache/new data link/inside
ln -s /testbed new; echo top >/top
"""
LOOK = """
find /testbed /opt /top | sort; cat /opt/new/main.py
stat -c '%a %F' /testbed/main.py /opt/data /opt/link
"""
CHANGED = """\
/opt /opt/cache /opt/cache/new /opt/data /opt/link /opt/link/inside /opt/new /testbed
/testbed/main.py /testbed/renamed /testbed/renamed/module.py /testbed/twin /top
old new 750 regular file 600 regular empty file 700 directory
""".split()


@pytest.mark.both_users
@pytest.mark.parametrize("backend", ["native", "bwrap"])
def test_the_changes_go_with_the_launch(cloche, root, backend):
    before = snapshot(root)
    for _ in range(2):
        assert (
            on(cloche, "base", CHANGES + LOOK, "--writable-image", "--backend", backend).stdout.split()
            == CHANGED
        )
    assert snapshot(root) == before
    assert "Read-only" in on(cloche, "base", "touch /top", status=1).stderr


@pytest.mark.as_root
def test_a_chosen_user_can_write_the_image(cloche, root):
    on(cloche, "base", CHANGES, "--commit=made", "--user=4321:4321")
    assert on(cloche, "made", LOOK).stdout.split() == CHANGED


def test_the_changes_count_towards_the_limits(cloche, root):
    fill = "dd if=/dev/zero of=/testbed/large bs=1M count=64"
    assert (
        "No space left" in on(cloche, "base", fill, "--writable-image", "--tmp-size=8M", status=None).stderr
    )
    on(
        cloche,
        "base",
        f"{fill}; sleep 20",
        "--writable-image",
        "--memory=32M",
        "--record=record.json",
        status=None,
    )
    assert cloche.record()["outcome"]["limit"] == "memory"


def test_masks_and_read_only_grants_hold(cloche, root):
    cloche.write("data/file")
    attempts = ["rm /testbed/main.py", "echo >/testbed/main.py", "touch /data/new", "echo >/etc/hosts"]
    commands = "".join(f"if ({attempt}); then exit 1; fi\n" for attempt in attempts)
    options = ["--writable-image", "--mask=/testbed/main.py", "--volume=data:/data:ro"]
    assert on(cloche, "base", f"{commands} mv /testbed /moved || true; cat /*/main.py", *options).stdout == ""


def test_a_named_sandbox_keeps_its_changes_until_it_stops(cloche, root):
    with closing(Sandboxes(cloche)) as sandboxes:
        sandboxes.start("--image=base", "--writable-image", "--as-root")
        sandboxes.sh(CHANGES + "mkdir /usr/local; cp /bin/busybox /usr/local/id")
        assert sandboxes.sh(LOOK).stdout.split() == CHANGED
        assert sandboxes.exec("/usr/local/id", "-u").stdout == "0\n"


def test_as_root_writes_the_images_read_only_files_and_no_others(cloche, root):
    cloche.write("data/locked", "old\n", 0o444)
    commands = """
    chmod 440 /testbed/main.py; chmod 555 /testbed; echo new >>/testbed/main.py; touch /testbed/added
    ln -s /data/locked /pointer; (echo new >/data/locked || echo new >/pointer) || true
    stat -c %a /testbed/main.py; cat /testbed/main.py /data/locked
    """
    result = on(cloche, "base", commands, "--writable-image", "--as-root", "--volume=data:/data")
    assert result.stdout.split() == ["440", "old", "new", "old"]


def test_the_jobs_of_a_batch_share_no_changes(cloche, root):
    commands = "echo job >>/testbed/main.py; cat /testbed/main.py"
    batch = Batch(cloche, "-j2").write(
        *(script(f"job{n}", commands, image="base", writable_image=True) for n in range(12))
    )
    batch.run()
    assert {batch.log(f"job{n}") for n in range(12)} == {"old\njob\n"}


@pytest.mark.both_users
def test_as_root_gives_a_number_and_no_rights(cloche, root):
    output = cloche.mkdir("output")
    commands = """
    id -u; id -g; grep ^Cap /proc/self/status | cut -f2 | sort -u
    touch /out/file; chown 12:34 /out/file; chmod 6755 /out/file; stat -c '%u:%g %a' /out/file
    ! mount -t tmpfs none /opt
    """
    result = on(cloche, "base", commands, "--as-root", "--writable-image", "--volume=output:/out")
    assert result.stdout.split() == ["0", "0", "0" * 16, "0:0", "755"]
    status = (output / "file").stat()
    assert (status.st_uid, status.st_mode) == (output.stat().st_uid, 0o100755)


def test_certificates_can_be_installed_on_the_hosts_network(cloche, root):
    commands = "mkdir -p /etc/ssl/certs; touch /etc/ssl/certs/own.pem"
    on(cloche, "base", commands, "--writable-image", "--as-root", "--network=host")


def test_as_root_needs_no_image_and_reads_no_more(cloche):
    cloche.write("project/locked", "text", 0)
    changes = "import os; os.setgroups([5]); os.setgid(5); os.setuid(5)\n"
    changes += "print(os.getuid(), os.access('locked', os.R_OK))"
    assert cloche.python(changes, "--as-root", "-C", "project").stdout == "0 False\n"


@pytest.mark.both_users
def test_a_commit_stores_the_result(cloche, store, root):
    on(
        cloche,
        "base",
        f"{CHANGES} touch -d '2020-01-02 03:04:05' /top /opt; chmod 0 /opt/cache/new /opt/cache",
        "--commit=made",
    )
    assert on(cloche, "base", "cat /testbed/main.py /testbed/gone").stdout == "old\ngone\n"
    cloche("image", "rm", "base")
    assert on(cloche, "made", LOOK).stdout.split() == CHANGED
    facts = (
        "echo $MADE_BY; stat -c %Y /top /opt; test /testbed/twin -ef /testbed/main.py; ! test -e /etc/inside"
    )
    assert on(cloche, "made", facts).stdout.split() == ["base", "1577934245", "1577934245"]

    first = store.images()["made"]
    on(cloche, "made", "echo again >>/top", "--commit=made")
    assert on(cloche, "made", "cat /top").stdout == "top\nagain\n"
    assert store.images()["made"] != first


def stored(store, name):
    return store.path / "content" / store.images()[name].removeprefix("sha256:") / "root"


def test_a_commit_holds_no_grant_and_no_private_folder(cloche, store, root):
    cloche.write("project/source")
    commands = (
        "touch made /tmp/a $HOME/b /dev/shm/c /dev/d /home/user/data/e /scratch/f /home/kept; cp $KEY /tmp"
    )
    grants = ["-C", "project", "--volume=project:/home/user/data", "--tmpfs=/scratch", "--secret-as-file=KEY"]
    on(cloche, "base", commands, *grants, "--commit=made", env={"KEY": SECRET})
    made = stored(store, "made")
    listed = [{path.relative_to(top) for path in top.rglob("*")} for top in (made, root)]
    assert [str(path) for path in listed[0] ^ listed[1]] == ["home/kept"]
    assert (made / "home").stat().st_mode == (root / "home").stat().st_mode


def test_a_commit_takes_only_the_room_of_its_changes(cloche, store, root):
    on(cloche, "base", "echo end | dd of=/sparse bs=1 seek=1000000000000", "--commit=made")
    made = stored(store, "made")
    assert os.path.samefile(made / "usr/bin/busybox", root / "usr/bin/busybox")
    assert (made / "sparse").stat().st_blocks < 1000
    sizes = {image["name"]: image["size"] for image in json.loads(cloche("image", "ls", "--json").stdout)}
    assert sizes["made"] == sizes["base"] + 10**12 + 4


@pytest.mark.parametrize(
    "leak, named",
    [
        ("echo $KEY >/etc/netrc; chmod 0 /etc/netrc", "/etc/netrc"),
        ("echo -n $KEY | base64 >>/testbed/main.py", "/testbed/main.py"),
        ("ln -s $KEY /pointer", "/pointer"),
        ("mkdir /opt/$KEY", "/opt/[REDACTED]"),
    ],
)
def test_a_file_that_holds_a_secret_fails_the_commit(cloche, store, root, leak, named):
    before = store.files()
    message = on(
        cloche, "base", leak, "--commit=made", "--secret=KEY", env={"KEY": SECRET}, status=125
    ).stderr
    assert f"cannot commit made: {named} holds a secret" in message
    assert SECRET not in message
    assert store.files() == before


def test_only_a_success_is_committed(cloche, store, root):
    on(cloche, "base", "touch /top; exit 3", "--commit=made", status=3)
    worker = cloche.start(
        "run",
        "--image=base",
        "--commit=made",
        "--timeout=1s",
        "sh",
        "-c",
        "trap 'exit 0' TERM; sleep 60 & wait",
    )
    worker.wait(124)
    assert list(store.images()) == ["base"]


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["run", "--writable-image", "true"], "--writable-image needs an image"),
        (["run", "--commit=made", "true"], "--commit needs an image"),
        (["run", "--image=base", "--commit=sha256:made", "echo"], "sha256:"),
        (["run", "--as-root", "--profile=trusted", "true"], "has no sandbox"),
        (["start", "dev", "--image=base", "--commit=made"], "use it with `cloche run`"),
    ],
)
def test_what_cannot_work_is_refused_at_once(cloche, root, arguments, cause):
    assert cause in cloche.refused(*arguments, env={"XDG_RUNTIME_DIR": cloche.mkdir("run", 0o700)})


@pytest.mark.both_users
def test_no_launch_in_bubblewrap_loses_a_race_for_its_user_namespace(cloche, root):
    launches = f"seq 200 | xargs -P4 -I@ {cloche.path} run --backend bwrap --image base -- echo ran"
    assert cloche.host("sh", "-c", launches).stdout.split() == ["ran"] * 200
