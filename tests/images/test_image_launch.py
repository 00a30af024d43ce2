"""Workers on a stored image."""

import json
import os
import re
import socket
from pathlib import Path

import pytest
from support.images import BUSYBOX, Image, busybox, directory, file, script, sha256, symlink

SYSTEM = [
    *busybox(),
    file("etc/release", "image\n"),
    file("etc/keys/a.pem", "key a"),
    file("etc/keys/b.txt", "text b"),
    file("etc/hosts"),
    directory("root", 0o700),
    file("root/private", "private\n", 0o600),
    file("usr/lib/library", "library\n"),
    symlink("lib", "usr/lib"),
    symlink("keys", "/etc/keys"),
    symlink("var/run", "/run"),
    symlink("loop", "loop"),
    symlink("processes", "/proc"),
    script("opt/app/bin/greet", "echo image"),
    file("opt/app/bin/text", "no program"),
    symlink("opt/app/bin/dangling", "/usr/bin/python3"),
]
ENV = ["PATH=/opt/app/bin:/bin", "APP=image", "EMPTY=", "LANG=en_US.UTF-8", "HOME=/root", "PLAIN={worker}/x"]
APP = Image(SYSTEM, env=[*ENV, "API_TOKEN=baked-into-it", "odd.name=1", "CLOCHE_PROTOCOL_READ_FD=0"])
IMAGE = ["--image", "app"]


@pytest.fixture(autouse=True)
def app(store):
    store.load(APP.docker_layout("app"))


@pytest.mark.both_users
@pytest.mark.parametrize("profile", ["governed", "strict", "restricted"])
def test_the_image_is_the_read_only_root(store, cloche, profile):
    cloche.write("input", "workspace\n")
    before = store.files()
    commands = """cat /etc/release /root/private input; stat -c %u /bin/busybox; ls /usr
                  touch /tmp/a "$HOME/a"; ! touch /a && ! touch /etc/release && ! rm /bin/cat"""
    result = cloche.sh(commands, *IMAGE, "--profile", profile, "-C", ".")
    assert result.stdout.split() == ["image", "private", "workspace", str(cloche.user.uid), "bin", "lib"]
    assert result.stderr.count("Read-only file system") == 3
    assert store.files() == before


def test_an_image_needs_a_sandbox_and_must_be_stored(cloche):
    assert "no sandbox" in cloche.refused("run", *IMAGE, "--profile", "trusted", "true")
    assert "no image is called other" in cloche.refused("run", "--image", "other", "true")
    assert "no image is called" in cloche.refused("run", *IMAGE, "true", env={"CLOCHE_HOME": "absent"})


@pytest.mark.parametrize("name", [APP.digest, APP.digest[7:19], "app:latest"])
def test_an_image_has_other_names(cloche, name):
    assert cloche.run("--image", name, "greet").stdout == "image\n"


def test_the_store_may_have_any_path(store, cloche):
    env = {"CLOCHE_HOME": "a:b,c\\d " + "x" * 240}
    cloche("image", "load", "archive.tar", env=env)
    assert cloche.run(*IMAGE, "greet", env=env).stdout == "image\n"


@pytest.mark.both_users
def test_files_written_to_the_workspace_are_the_callers(cloche):
    cloche.sh("echo made >output", *IMAGE, "-C", ".")
    assert (cloche.dir / "output").stat().st_uid == cloche.user.uid


@pytest.mark.as_root
def test_root_can_pick_another_user(cloche):
    result = cloche.sh("cat /etc/release /root/private", *IMAGE, "--user", "4321", status=1)
    assert result.stdout == "image\n"


@pytest.mark.both_users
def test_a_grant_above_the_store_cannot_change_it(store, cloche):
    before = store.files()
    cloche.sh(f"touch {cloche.home}/a && ! rm -rf {cloche.home}/.local", *IMAGE, "--write", cloche.home)
    assert store.files() == before


def test_a_running_worker_keeps_the_files_of_a_removed_image(store, cloche):
    worker = cloche.start("run", *IMAGE, "--", "sh", "-c", "echo up; read line; cat /etc/release")
    worker.expect("up\n")
    cloche("image", "rm", "app")
    assert "no image is called app" in cloche.refused("run", *IMAGE, "true")
    assert worker.wait(input="\n").stdout == "up\nimage\n"
    root = store.load([file("a")], "next")
    assert list((store.path / "content").iterdir()) == [root.parent]


def test_the_images_variables_lie_below_the_fixed_ones_and_the_launchs(cloche):
    printed = cloche.run(*IMAGE, "-e", "APP=launch", "--record", "record.json", "env").stdout
    variables = dict(line.split("=", 1) for line in printed.splitlines())
    expected = {
        "PATH": "/opt/app/bin:/bin",
        "APP": "launch",
        "EMPTY": "",
        "LANG": "C.UTF-8",
        "PLAIN": "{worker}/x",
    }
    assert variables.items() >= {**expected, "HOME": "/worker/home", "API_TOKEN": "[REDACTED]"}.items()
    assert not variables.keys() & {"odd.name", "CLOCHE_PROTOCOL_READ_FD"}
    assert "baked" not in json.dumps(cloche.record())


def test_an_image_without_a_path_gets_the_usual_directories(store, cloche):
    store.load([*busybox(), script("usr/local/bin/local", "echo $PATH")], "bare")
    assert cloche.run("--image", "bare", "local").stdout.endswith(":/usr/bin:/bin\n")


def test_the_program_is_looked_up_with_the_launchs_path(cloche):
    cloche.write("tools/greet", "#!/bin/sh\necho workspace", 0o755)
    tools = str(cloche.dir / "tools")
    assert cloche.run(*IMAGE, "-C", ".", "greet", env={"PATH": tools}).stdout == "image\n"
    assert cloche.run(*IMAGE, "-C", ".", "-e", f"PATH={tools}:/opt/app/bin", "greet").stdout == "workspace\n"
    cloche.refused("run", *IMAGE, "-e", "PATH=/bin", "greet", status=127)


@pytest.mark.parametrize(
    "options, program",
    [
        (["-C", "tools"], "tools/greet"),
        (["-v", "tools:/lib/t"], "/lib/t/greet"),
        (["-v", "tools:/t", "-w", "/t"], "./greet"),
    ],
)
def test_a_granted_program_runs_and_is_hashed(cloche, options, program):
    path = cloche.write("tools/greet", "#!/bin/sh\necho granted", 0o755)
    assert cloche.run(*IMAGE, *options, program).stdout == "granted\n"
    assert cloche.plan(*IMAGE, *options, program)["launch"]["program_sha256"] == sha256(path.read_bytes())


@pytest.mark.parametrize(
    "program, status",
    [
        ("python3", 127),
        ("/usr/bin/python3", 127),
        ("dangling", 127),
        ("./hidden", 127),
        ("text", 126),
        ("/etc", 126),
    ],
)
def test_a_program_that_the_image_lacks_is_not_taken_from_the_host(cloche, program, status):
    cloche.write("hidden", "#!/bin/sh\n", 0o755)
    assert "cannot run" in cloche.refused("run", *IMAGE, program, status=status)
    cloche.refused("plan", *IMAGE, program, status=status)


def test_the_digest_enters_the_identity_and_the_name_does_not(store, cloche):
    store.load(APP.oci_layout("alias"))
    store.load(Image(SYSTEM, [file("more")], env=ENV).docker_layout("changed"))
    plans = [cloche.plan("--image", name, "sh", "/lib/library") for name in ["app", "alias", "changed"]]
    assert plans[0] == plans[1] and plans[0]["identity"] != plans[2]["identity"]
    launch = plans[0]["launch"]
    assert (launch["image"], launch["program"]) == (APP.digest, "/bin/sh")
    assert launch["program_sha256"] == sha256(BUSYBOX.read_bytes())
    assert launch["script_sha256"] == sha256(b"library\n")


@pytest.mark.both_users
def test_mounts_follow_the_images_links(cloche):
    data = cloche.write("data/a", "volume\n").parent
    mounts = [
        "-v",
        f"{data}:/lib/x",
        "-v",
        f"{data}:/var/run/y",
        "--tmpfs",
        "/run",
        "-v",
        f"{data}/a:/keys/a.pem",
    ]
    result = cloche.sh(
        "cat /usr/lib/x/a /run/y/a /etc/keys/a.pem /lib/library && touch /run/b", *IMAGE, *mounts
    )
    assert result.stdout.split() == ["volume", "volume", "volume", "library"]


def test_the_images_links_do_not_count_inside_a_volume(cloche):
    cloche.mkdir("data/run")
    cloche.write("inner/a", "inner")
    assert (
        cloche.sh(
            "cat /var/run/a; test ! -e /run/a", *IMAGE, "-v", "data:/var", "-v", "inner:/var/run"
        ).stdout
        == "inner"
    )


def test_a_link_of_the_host_does_not_replace_a_directory_of_the_image(store, cloche):
    if not os.path.islink("/bin"):
        pytest.skip("this host's /bin is no link")
    store.load([file("bin/busybox", BUSYBOX.read_bytes(), 0o755)], "app")
    result = cloche.run(*IMAGE, "--read", "/bin/cat", "busybox", "ls", "/bin", "/usr/bin")
    assert result.stdout.split() == ["/bin:", "busybox", "/usr/bin:", "cat"]


@pytest.mark.parametrize(
    "target, cause",
    [
        ("/loop/x", "Too many levels"),
        ("/processes/1", "needs its own"),
        ("/etc/release", "has a file there"),
        ("/etc/release/x", "Not a directory"),
    ],
)
def test_a_target_that_the_image_bars_is_refused(cloche, target, cause):
    assert cause in cloche.refused("run", *IMAGE, "-v", f".:{target}", "true")


@pytest.mark.both_users
@pytest.mark.parametrize(
    "masks, shown",
    [
        (["/etc/keys/a.pem"], "a.pem b.txt text b"),
        (["/keys/*.pem"], "a.pem b.txt text b"),
        (["/etc/**/a.pem"], "a.pem b.txt text b"),
        (["/etc/keys/a.pem", "/keys"], ""),
    ],
)
def test_masks_hide_the_images_own_paths(cloche, masks, shown):
    options = [f"--mask={mask}" for mask in masks]
    assert cloche.sh("echo $(ls /keys; cat /etc/keys/*)", *IMAGE, *options).stdout == f"{shown}\n"


def test_a_mask_holds_in_a_volume_under_the_images_spelling(cloche):
    cloche.write("data/secret", "secret")
    cloche.write(".env", "A=1")
    options = ["-C", ".", "-v", "data:/lib/x", "--mask", "/usr/lib/x/secret"]
    assert cloche.sh("cat /lib/x/secret data/secret .env", *IMAGE, *options).stdout == ""


def test_localhost_resolves_without_a_network(cloche):
    assert cloche.run(*IMAGE, "hostname", "-i").stdout.split()[0] in ["127.0.0.1", "::1"]


@pytest.mark.both_users
def test_the_hosts_network_comes_with_its_name_servers_and_the_images_certificates(store, cloche):
    own = [symlink("etc/resolv.conf", "/run/absent"), file("etc/ssl/certs/own.pem")]
    store.load([*SYSTEM, *own], "app")
    with socket.create_server(("127.0.0.1", 0)) as server:
        commands = (
            f"nc -w 1 localhost {server.getsockname()[1]} -e true; ls /etc/ssl/certs; cat /etc/resolv.conf"
        )
        result = cloche.sh(commands, *IMAGE, "--network", "host", status=None)
        server.setblocking(False)
        server.accept()[0].close()
    assert result.stdout == "own.pem\n" + cloche.host("cat", "/etc/resolv.conf", status=None).stdout


def test_text_is_utf8_in_an_image_with_glibc(store, cloche):
    libraries = re.findall(r"/\S+", cloche.host("ldd", "/usr/bin/wc").stdout)
    paths = [*map(Path, ["/usr/bin/wc", *libraries]), *Path("/usr/lib/locale/C.utf8").rglob("*")]
    files = [file(str(path)[1:], path.read_bytes(), 0o755) for path in paths if path.is_file()]
    store.load(Image(files).docker_layout("glibc"))
    assert cloche.run("--image=glibc", "wc", "-m", input="caf\u00e9").stdout == "4\n"
    assert cloche.run("--image=glibc", "-e", "LANG=C", "wc", "-m", input="caf\u00e9").stdout == "5\n"


@pytest.mark.both_users
def test_files_in_memory_count_as_memory(cloche):
    cloche.sh("dd if=/dev/zero of=/tmp/file bs=1M count=100", *IMAGE, "--memory=64M", status=137)
