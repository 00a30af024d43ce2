"""Names, and a store that stays whole whatever becomes of a load."""

import json
import signal

import pytest
from support.images import Image, busybox, file, gzipped, sha256, tar

LARGE = tar([file("etc/a", bytes(3_000_000)), file("etc/b", "end")])


def begin_load(cloche, name):
    """A load that has read most of LARGE, more than any pipe holds, and waits for the rest."""
    load = cloche.start("image", "load", "-q", "-", name)
    load.send(LARGE[:-20_000])
    return load


def test_load_list_and_remove(store, cloche):
    assert cloche("image", "ls").stdout.split() == ["NAME", "DIGEST", "SIZE"]
    assert list(cloche.home.iterdir()) == []
    row = ["base-1.2", f"sha256:{sha256(LARGE)[:12]}", "2.9", "MiB"]

    loaded = cloche("image", "load", store.write(gzipped(LARGE), "base-1.2.tar.gz"))
    assert loaded.stdout.split() == row
    assert loaded.stderr.startswith("cloche: reading: ")
    assert cloche("image", "ls").stdout.splitlines()[1].split() == row
    assert json.loads(cloche("image", "ls", "--json").stdout)[0]["size"] == 3_000_003

    cloche("image", "rm", "base-1.2")
    assert store.files() == {}
    assert "no image is called base-1.2" in cloche.refused("image", "rm", "base-1.2")


def test_progress_names_each_layer(store, cloche):
    archive = store.write(Image([file("a")], [file("b")]).docker_layout("app"))
    steps = [line.split(": ")[1] for line in cloche("image", "load", archive).stderr.splitlines()]
    assert steps == ["reading", "layer 1 of 2", "layer 2 of 2"]


def test_standard_input_without_a_name_is_called_by_its_digest(store, cloche):
    cloche("image", "load", "-", input=LARGE)
    assert list(store.images()) == [f"sha256:{sha256(LARGE)}"]


@pytest.mark.parametrize(
    "variables, folder",
    [({"XDG_DATA_HOME": "x"}, "x/cloche"), ({"XDG_DATA_HOME": "x", "CLOCHE_HOME": "c"}, "c")],
)
def test_the_store_is_private_and_follows_the_environment(store, cloche, variables, folder):
    env = {name: str(cloche.dir / value) for name, value in variables.items()}
    cloche("image", "load", store.write([file("a")]), env=env, umask=0o777)
    assert (cloche.dir / folder / "images/v1").stat().st_mode & 0o777 == 0o700
    assert "archive" in cloche("image", "ls", env=env).stdout
    assert store.images() == {}


@pytest.mark.parametrize("name", ["../../escape", "/tmp/x", ".", "a b", "-x", "%s%n", "é" * 200])
def test_a_name_is_text(store, cloche, name):
    store.load([file("a")], name)
    assert list(store.images()) == [name]
    assert [path.parent for path in cloche.home.rglob("*") if len(path.name) == 64 and path.is_file()] == [
        store.path / "names"
    ]
    cloche("image", "rm", "--", name)
    assert store.files() == {}


@pytest.mark.parametrize("name", ["", "a\nb", "\x1b[2J", "x" * 513])
def test_a_name_that_cannot_be_shown_is_refused(store, cloche, name):
    assert "printable UTF-8" in store.refuses([file("a")], name)
    archive = store.write(Image([file("a")]).docker_layout(name))
    assert "printable UTF-8" in cloche.refused("image", "load", "-q", archive)


@pytest.mark.parametrize("registry", ["", "localhost/"])
def test_an_archive_cannot_claim_another_images_digest(store, cloche, registry):
    archive = store.write(Image([file("a")]).docker_layout(f"{registry}sha256:{sha256(LARGE)}"))
    assert "cannot start like a digest" in cloche.refused("image", "load", "-q", archive)


@pytest.mark.parametrize("saved", ["app:latest", "docker.io/library/app:latest", "localhost/app"])
def test_the_default_registry_and_tag_may_be_left_out(store, cloche, saved):
    store.load(Image([file("a")]).docker_layout(saved))
    cloche.refused("image", "rm", "app:1")
    cloche("image", "rm", "app")


def test_files_are_stored_once_and_go_with_their_last_name(store, cloche):
    root = store.load([file("a", "1")], "one")
    assert store.load([file("a", "1")], "two") == root
    cloche("image", "rm", "one")
    assert root.exists()
    replacement = store.load([file("a", "2")], "two")
    assert list((store.path / "content").iterdir()) == [replacement.parent]


def test_a_digest_removes_all_its_names(store, cloche):
    store.load(LARGE, "one")
    store.load(LARGE, "two")
    cloche("image", "rm", sha256(LARGE)[:12])
    assert store.files() == {}


@pytest.mark.parametrize("path, cause", [("absent.tar", "No such file"), (".", "it is a directory")])
def test_what_is_no_file_is_refused(cloche, path, cause):
    assert cause in cloche.refused("image", "load", path)
    assert list(cloche.home.iterdir()) == []


def test_loads_at_the_same_time_do_not_disturb_each_other(store, cloche):
    loads = [begin_load(cloche, f"app-{number % 3}") for number in range(6)]
    store.load([file("a")], "meanwhile")
    cloche("image", "rm", "meanwhile")
    for load in loads:
        load.send(LARGE[-20_000:])
    for load in loads:
        load.wait()
    assert store.images() == {f"app-{number}": f"sha256:{sha256(LARGE)}" for number in range(3)}
    assert (store.path / "content" / sha256(LARGE) / "root/etc/b").read_text() == "end"
    assert list((store.path / "work").iterdir()) == []


def test_a_killed_load_leaves_nothing(store, cloche):
    load = begin_load(cloche, "killed")
    (work,) = (store.path / "work").iterdir()
    load.signal(signal.SIGKILL)
    # The helper holds this lock until it has ended.
    cloche.host("flock", work, "true")
    assert (store.images(), list(work.iterdir())) == ({}, [])
    cloche.write(work / "left by a power cut")
    store.load([file("a")], "next")
    assert not work.exists()


def test_a_full_disk_leaves_the_store_as_it_was(store, cloche):
    store.write([file("a")], "small.tar")
    store.write(LARGE, "large.tar")
    script = """mount -t tmpfs -o size=1m tmpfs "$HOME" && "$0" image load -q small.tar app >/dev/null &&
                before=$(find "$HOME") && ! "$0" image load -q large.tar app &&
                test "$before" = "$(find "$HOME")"
             """
    message = cloche.host("unshare", "-rm", "sh", "-c", script, cloche.path).stderr
    assert "No space left on device; make room" in message


def test_a_damaged_name_is_reported_and_costs_no_files(store, cloche):
    root = store.load([file("a")], "app")
    (name,) = (store.path / "names").iterdir()
    name.write_text('{"name": "app", "digest": "sha256:../.."}')
    assert f"{name} is damaged" in cloche.refused("image", "load", "-q", "archive.tar", "other")
    assert root.exists()


@pytest.mark.parametrize(
    "damage", ["rm -r root", "rm image.json", "echo { > image.json", "rm root/usr/bin/true"]
)
def test_loading_again_mends_a_damaged_image(store, cloche, damage):
    cloche.host("sh", "-c", damage, cwd=store.load(busybox(), "app").parent)
    message = cloche.run("--image=app", "true", status=127 if "true" in damage else 125).stderr
    assert "true" in damage or "load the image again" in message

    store.load(busybox(), "app")

    cloche.run("--image=app", "true")
    assert list((store.path / "work").iterdir()) == []


def test_loading_again_leaves_a_running_worker_its_files(store, cloche):
    store.load(busybox(), "app")
    running = cloche.start("run", "--image=app", "sh", "-c", "echo ready; read line; ls /usr/bin/yes")
    running.expect("ready")
    store.load(busybox(), "app")
    running.wait(input="\n")
