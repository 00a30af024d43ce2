"""The search for files to mask skips folders that have not changed, and still misses nothing."""

import os
import time

import pytest

FIND = "find . -name .env -size +0"
CLOCK_REALTIME_COARSE = 5


def await_next_tick():
    """A folder is cached only once the clock that stamps files has moved on."""
    now = time.time_ns()
    while time.clock_gettime_ns(CLOCK_REALTIME_COARSE) <= now:
        time.sleep(0.001)


@pytest.fixture
def cache(cloche):
    """The cache's folder, after one launch in a workspace that is large enough for several threads."""
    runtime = cloche.mkdir(cloche.dir.parent / "runtime", 0o700)
    cloche.env["XDG_RUNTIME_DIR"] = str(runtime)
    cloche.host("bash", "-c", "mkdir -p {a..t}/{1..30}/x")
    cloche.write("a/1/x/.env", "private")
    await_next_tick()
    assert cloche.sh(FIND, "-C", ".").stdout == ""
    assert len(os.listdir(runtime / "cloche/folders")) == 1
    return runtime / "cloche/folders"


@pytest.mark.needs("strace")
def test_only_changed_folders_are_read(cloche, cache, sanitized):
    if sanitized:
        pytest.skip("the sanitizer does not work under strace")
    command = ["strace", "-fe", "getdents64", cloche.path, "run", "-C", ".", "sleep", "0.1"]
    # Reading all 1,220 folders takes two calls for each. The lookout reads a few, and more in a slow run.
    assert cloche.host(*command).stderr.count("getdents64(") < 100
    cloche.write("t/30/x/file")
    assert 2 <= cloche.host(*command).stderr.count("getdents64(") < 100


@pytest.mark.parametrize(
    "change",
    [
        "echo private > t/30/x/.env",
        "touch -r k/7 ../stamp; echo private > k/7/.env; touch -r ../stamp k/7",
        "mkdir -p b/2/x/new/deep; echo private > b/2/x/new/deep/.env",
        "mv a aside; mv b a; mv aside b",
        "mv a/1/x a/2/y",
        "rm -r c; mkdir -p c/1/x; echo private > c/1/x/.env",
        "mv a z; ln -s z a",
    ],
)
def test_a_change_is_found(cloche, cache, change):
    cloche.host("sh", "-c", change)
    for _ in range(2):
        assert cloche.sh(FIND, "-C", ".").stdout == ""
    assert cloche.host("sh", "-c", FIND).stdout != ""


def test_a_file_that_was_empty_is_judged_again(cloche, cache):
    cloche.write("a/1/x/.env", "")
    cloche.sh("echo private > a/1/x/.env", "-C", ".")
    assert cloche.sh(FIND, "-C", ".").stdout == ""


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: data.replace(b".env", b"\0\0\0\0")],
)
def test_a_damaged_cache_is_replaced(cloche, cache, damage):
    (file,) = cache.iterdir()
    file.write_bytes(damaged := damage(file.read_bytes()))
    assert cloche.sh(FIND, "-C", ".").stdout == ""
    assert file.read_bytes() != damaged


def test_a_cache_that_others_can_write_is_not_used(cloche, cache):
    cloche.host("rm", "-r", cache)
    cache.parent.chmod(0o777)
    assert cloche.sh(FIND, "-C", ".").stdout == ""
    assert not cache.exists()


@pytest.mark.parametrize("runtime", ["absent", "read-only"])
def test_a_launch_needs_no_cache(cloche, cache, runtime):
    cloche.mkdir(cloche.tmp / "read-only", 0o500)
    assert cloche.sh(FIND, "-C", ".", env={"XDG_RUNTIME_DIR": cloche.tmp / runtime}).stdout == ""


def test_concurrent_launches_share_it(cloche, cache):
    launches = []
    for letter in "bcdefg":
        cloche.host("sh", "-c", f"for folder in {letter}/*/x; do echo private > $folder/.env; done")
        launches.append(cloche.start("run", "-C", ".", "find", letter, "-name", ".env", "-size", "+0"))
    assert [launch.wait().stdout for launch in launches] == [""] * 6
    assert len(os.listdir(cache)) == 1


def test_it_stays_small(cloche, cache):
    for number in range(100):
        cloche.write(cache / f"old{number}")
    os.truncate(cloche.write(cache / "large"), 40 << 20)
    cloche.run("-C", "a", "true")
    assert len(os.listdir(cache)) <= 64
    assert sum(file.stat().st_size for file in cache.iterdir()) <= 32 << 100


def test_a_small_workspace_gets_none(cloche, cache):
    cloche.run("-C", "a/1", "true")
    assert len(os.listdir(cache)) == 1


def test_the_threads_that_check_it_leave_the_worker_all_processors(cloche, cache):
    for _ in range(20):
        assert cloche.run("-C", ".", "nproc").stdout == f"{len(os.sched_getaffinity(0))}\n"
