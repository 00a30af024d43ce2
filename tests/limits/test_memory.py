"""--memory counts what a cgroup would: every page that no disk can give back, once."""

import os
import textwrap
import time

import pytest

from support.batches import Batch
from support.batches import script as shell_job
from support.counters import PEAK_MIB, require_counters

LIMIT = ["--memory=64M", "--record=record.json"]
PRELUDE = """
import ctypes, mmap, os, threading, time
MIB = 1 << 20
libc = ctypes.CDLL(None)
libc.shmat.restype = ctypes.c_void_p

def fill(fd, size):
    for _ in range(size):
        os.write(fd, bytes(MIB))
    return fd

def touch(memory):
    for at in range(0, len(memory), 4096):
        memory[at] = 1
    return memory

def segment(size):
    address = libc.shmat(libc.shmget(0, size * MIB, 0o600), None, 0)
    ctypes.memset(address, 1, size * MIB)
    return ctypes.c_void_p(address)

def unlinked():
    return os.open("/dev/shm", os.O_TMPFILE | os.O_RDWR)
"""


def passes(cloche, script, *options):
    cloche.python(PRELUDE + textwrap.dedent(script), *options, *LIMIT)


def is_ended(cloche, script, *options):
    result = cloche.python(PRELUDE + textwrap.dedent(script), *options, *LIMIT, status=137)
    assert cloche.record()["outcome"] == {
        "reason": "limit",
        "exit_code": None,
        "signal": 9,
        "limit": "memory",
        "limits_hit": ["memory"],
    }
    assert "--memory" in result.stderr
    assert cloche.record()["usage"]["peak_memory_bytes"] > 60 << 20


@pytest.mark.both_users
@pytest.mark.parametrize(
    "hold",
    [
        "fill(os.memfd_create('held'), 100)",
        "fill(unlinked(), 100)",
        "[fill(os.memfd_create('part'), 10) for _ in range(10)]",
        "touch(mmap.mmap(-1, 100 * MIB))",
        "fill(os.memfd_create('file'), 40), touch(mmap.mmap(-1, 40 * MIB))",
    ],
)
def test_memory_that_is_no_heap_counts(cloche, profile, hold):
    is_ended(cloche, f"held = {hold}; time.sleep(300)", profile)


def test_a_resting_tree_is_judged_though_the_hosts_total_never_grew(cloche, shared_memory):
    with open(f"{shared_memory}/old", "wb") as old:
        old.write(bytes(70 << 20))
    os.chmod(old.name, 0o666)
    time.sleep(0.02)
    script = f"""
    old, new = os.open("{old.name}", os.O_RDWR), os.memfd_create("new")
    for size in range(1, 71):
        os.ftruncate(old, (70 - size) * MIB)
        os.posix_fallocate(new, 0, size * MIB)
    time.sleep(300)
    """
    is_ended(cloche, script, "--write", shared_memory)


def test_detached_segments_count(cloche):
    is_ended(cloche, "[libc.shmdt(segment(20)) for _ in range(5)]; time.sleep(300)")


def test_a_file_in_a_granted_tmpfs_counts_after_it_is_closed(cloche, shared_memory):
    script = f"""
    fd = fill(os.open("{shared_memory}/file", os.O_CREAT | os.O_WRONLY), 40)
    time.sleep(0.3)
    os.close(fd)
    held = b"x" * (40 * MIB)
    time.sleep(300)
    """
    is_ended(cloche, script, "--write", shared_memory)


def test_a_file_that_the_host_keeps_in_memory_does_not_count(cloche, shared_memory):
    cloche.write(shared_memory / "file", bytes(100 << 20))
    script = f"""
    file = open("{shared_memory}/file")
    memory = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
    assert memory.find(b"x") < 0
    time.sleep(0.2)
    """
    passes(cloche, script, "--read", shared_memory)


@pytest.mark.parametrize(
    "hold",
    [
        "touch(mmap.mmap(fill(os.memfd_create('held'), 40), 0))",
        "touch(mmap.mmap(fill(unlinked(), 40), 0))",
        "touch(mmap.mmap(-1, 40 * MIB))",
        "segment(40)",
    ],
)
def test_memory_that_is_open_and_mapped_in_two_processes_counts_once(cloche, hold):
    passes(cloche, f"held = {hold}; child = os.fork(); time.sleep(0.2); child and os.wait()")


def test_a_process_whose_main_thread_has_ended_counts(cloche, profile):
    script = """
    def grow():
        while "zombie" not in open(f"/proc/{os.getpid()}/status").read():
            time.sleep(0.01)
        held = b"x" * (100 * MIB)
        time.sleep(300)
    threading.Thread(target=grow).start()
    libc.pthread_exit(None)
    """
    is_ended(cloche, script, profile)


@pytest.mark.parametrize("ending", ["os._exit(0)", "del held; time.sleep(0.5)"])
def test_a_short_peak_counts(cloche, profile, ending):
    require_counters()
    for _ in range(5):
        is_ended(cloche, f"held = b'x' * ({PEAK_MIB} * MIB); {ending}", profile)


@pytest.mark.parametrize(
    "start", ["os.fork() or exec(HOLD)", "os.posix_spawn(sys.executable, ['python3', '-Sc', HOLD], {})"]
)
def test_the_memory_of_several_processes_is_added_up(cloche, profile, start):
    script = f"""
    import sys
    HOLD = "import time; part = b'x' * (30 << 20); time.sleep(300)"
    for _ in range(4):
        {start}
    os.wait()
    """
    is_ended(cloche, script, profile)


def test_rewriting_a_file_that_the_host_keeps_in_memory_does_not_count(cloche, shared_memory):
    path = cloche.write(shared_memory / "file", bytes(100 << 20))
    script = f"memory = touch(mmap.mmap(os.open('{path}', os.O_RDWR), 0)); time.sleep(0.1)"
    passes(cloche, script, "--write", shared_memory)


def test_a_child_on_its_parents_memory_adds_nothing(cloche):
    script = """
    held = b"x" * (40 * MIB)
    os.mkfifo("/tmp/gate")
    if os.fork() == 0:
        os.execv("/bin/sh", ["sh", "-c", "sleep 0.2; : > /tmp/gate"])
    os.posix_spawn("/bin/true", ["true"], {}, file_actions=[(os.POSIX_SPAWN_OPEN, 0, "/tmp/gate", 0, 0)])
    """
    passes(cloche, script)


def test_memory_that_is_reused_is_not_added_up(cloche, profile):
    passes(cloche, "for _ in range(30): b'x' * (40 * MIB)", profile)


def test_files_that_are_left_at_the_end_count(cloche):
    cloche.run(*LIMIT, "--memory=4M", "fallocate", "--length=5M", "/tmp/file", status=137)


def test_the_limit_holds_for_each_job_of_a_batch(cloche):
    hog = "head -c 100M /dev/zero > /tmp/file"
    batch = Batch(cloche, "-j1").write(*(shell_job(f"job{n}", hog, memory="64M") for n in range(4)))
    batch.run(status=None)
    assert list(batch.reasons().values()) == ["limit"] * 4
