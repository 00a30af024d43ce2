"""Verdicts without a cgroup, on what happens while the supervisor gets no processor."""

import os
import signal
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from support.counters import PEAK_MIB, require_counters
from support.named import Sandboxes
from support.processes import descendants, is_running, state, wait_until

pytestmark = pytest.mark.both_users

LIMIT = ["--memory=64M", "--record=record.json"]
WORKER = """
import ctypes, mmap, os, signal, sys, threading, time
MIB, PEAK = 1 << 20, {peak}

def hog():
    return b"x" * (PEAK * MIB)

def grow():
    held = bytearray()
    piece = bytes(4096)
    while len(held) < PEAK * MIB:
        held += piece

def churn():
    for _ in range(3):
        b"x" * (33 * MIB)

def touch(memory):
    for at in range(0, len(memory), 4096):
        memory[at] = 1

def sized(file, size):
    os.ftruncate(file, size * MIB)
    return file

def segment(size):
    libc = ctypes.CDLL(None)
    libc.shmat.restype = ctypes.c_void_p
    name = libc.shmget(0, size * MIB, 0o600)
    address = libc.shmat(name, None, 0)
    libc.shmctl(name, 0, None)
    ctypes.memset(address, 1, size * MIB)

def stretched(file, size, flags):
    libc = ctypes.CDLL(None)
    libc.mmap.restype = libc.mremap.restype = ctypes.c_size_t
    start = libc.mmap(None, 4096, mmap.PROT_READ, flags, file, 0)
    start = ctypes.c_void_p(libc.mremap(ctypes.c_void_p(start), 4096, size * MIB, MAY_MOVE := 1))
    libc.memchr(start, ord("x"), size * MIB)

def burn():
    while time.process_time() < 0.05:
        pass

def read(file):
    assert mmap.mmap(file, 0, prot=mmap.PROT_READ).find(b"x") < 0

def in_child(work):
    if os.fork() == 0:
        work()
        os._exit(0)
    try:
        os.wait()
    except ChildProcessError:
        pass

def in_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()

{before}
print("ready", flush=True)
input()
{work}
print("done", flush=True)
{after}
os._exit(0)
"""
REST = "time.sleep(300)"


@pytest.fixture(params=["--profile=trusted", "--backend=native", "--backend=bwrap", "--backend=landlock"])
def way(request):
    return request.param


@contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(lambda: state(pid) == "T", "the supervisor has stopped")
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def find_worker(launcher):
    return next(pid for pid in descendants(launcher) if "python" in Path(f"/proc/{pid}/comm").read_text())


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def run_unwatched(cloche, work, *options, before="", after="", status):
    script = WORKER.format(peak=PEAK_MIB, before=before, work=work, after=after)
    launch = cloche.start("run", *options, "--", "python3", "-c", script)
    launch.expect("ready")
    worker = find_worker(launch.pid)
    with stopped(parent_of(worker)):
        launch.send("\n")
        launch.expect("done")
        wait_until(lambda: after or not is_running(worker), "the worker has ended")
    launch.wait(status)


def is_ended(cloche, work, *options, **parts):
    require_counters()
    run_unwatched(cloche, work, *options, *LIMIT, **parts, status=137)
    assert cloche.record()["outcome"]["limit"] == "memory"


def passes(cloche, work, *options, **parts):
    for after in "", "time.sleep(0.05)":
        run_unwatched(cloche, work, *options, *LIMIT, **parts, after=after, status=0)
        assert cloche.record()["usage"]["max_rss_bytes"] > 90 << 20


@pytest.mark.parametrize("after", ["", REST], ids=["exits", "lives"])
def test_a_peak_counts(cloche, way, after):
    is_ended(cloche, "hog()", way, after=after)


@pytest.mark.parametrize(
    "work", ["in_child(hog)", "in_thread(hog)", "grow()", "touch(mmap.mmap(-1, PEAK * MIB))"]
)
def test_a_peak_of_any_kind_counts(cloche, work):
    is_ended(cloche, work)


@pytest.mark.parametrize(
    "work",
    [
        "touch(mmap.mmap(sized(os.memfd_create('held'), PEAK), 0))",
        "touch(mmap.mmap(sized(os.open('/dev/shm', os.O_TMPFILE | os.O_RDWR), PEAK), 0))",
        "segment(PEAK)",
    ],
    ids=["memfd", "posix", "sysv"],
)
def test_a_peak_of_shared_memory_counts(cloche, work):
    is_ended(cloche, work)


@pytest.mark.parametrize(
    "work",
    [
        "[*map(touch, [mmap.mmap(file, 30 * MIB) for _ in range(3)])]",
        "mmap.mmap(file, 0).close(); [*map(touch, [mmap.mmap(file, 30 * MIB) for _ in range(3)])]",
        "touch(mmap.mmap(file, 4096)); [stretched(file, 30, mmap.MAP_SHARED) for _ in range(3)]",
    ],
    ids=["plain", "in-an-earlier-range", "stretched"],
)
def test_shared_memory_that_is_mapped_three_times_counts_once(cloche, work):
    passes(cloche, f"churn(); file = sized(os.memfd_create('held'), 200); {work}")


def test_a_peak_before_an_exec_counts(cloche):
    is_ended(cloche, "hog(); os.execv('/bin/echo', ['echo', 'done'])")


def test_a_peak_below_a_process_that_is_left_behind_counts(cloche):
    work = """
wait, wake = os.pipe()
if os.fork() == 0:
    in_child(hog)
    os.write(wake, b".")
    time.sleep(300)
os.read(wait, 1)
"""
    is_ended(cloche, work)


def test_a_peak_counts_beside_another_programs_files(cloche, big):
    reader = "import mmap; mmap.mmap(0, 0, prot=mmap.PROT_READ).find(b'x')"
    before = f"import subprocess; subprocess.run([sys.executable, '-c', {reader!r}], stdin=open('{big}'))"
    is_ended(cloche, "hog()", "--read", big, before=before, after=REST)


@pytest.mark.parametrize("terminal", ["--tty", "--no-tty"])
def test_a_later_commands_peak_counts(cloche, big, terminal):
    require_counters()
    with closing(Sandboxes(cloche)) as sandboxes:
        sandboxes.start("--memory=64M", "--read", big)
        reader = f"import mmap, os; mmap.mmap(os.open('{big}', 0), 0, prot=mmap.PROT_READ).find(b'x')"
        sandboxes.exec(terminal, "--", "python3", "-c", reader)
        script = WORKER.format(peak=PEAK_MIB, before="", work="hog()", after="")
        later = cloche.start("exec", "dev", "--", "python3", "-c", script)
        later.expect("ready")
        worker = find_worker(sandboxes.processes()[0])
        with stopped(parent_of(worker)):
            later.send("\n")
            wait_until(lambda: not is_running(worker), "the worker has ended")
        assert "--memory" in later.wait(137).stderr


@pytest.fixture
def big(cloche, on_disk):
    return cloche.write(on_disk / "big", bytes(100 << 20))


def opening(path):
    return f"file = os.open('{path}', os.O_RDWR)"


def test_a_file_that_is_read_does_not_count(cloche, way, big):
    passes(cloche, "read(file); churn()", way, "--write", big.parent, before=opening(big))


@pytest.mark.parametrize(
    "work",
    [
        "touch(mmap.mmap(file, 0))",
        "in_child(lambda: read(file))",
        "in_thread(lambda: read(file))",
        "memory = mmap.mmap(file, 0); in_child(lambda: memory.find(b'x'))",
        "parts = [mmap.mmap(file, 25 * MIB) for _ in range(4)]; [part.find(b'x') for part in parts]",
        "memory = mmap.mmap(file, 4096); memory.resize(100 * MIB); memory.find(b'x'); memory.resize(4096)",
        "[mmap.mmap(-1, 4096).close() for _ in range(10000)]; read(file)",
        "read(file); os.posix_spawn('/bin/true', ['true'], os.environ); os.wait()",
        "[stretched(file, 100, mmap.MAP_PRIVATE) for _ in range(2)]",
        "stretched(file, 100, mmap.MAP_PRIVATE); os.unlink(os.readlink('/proc/self/fd/%d' % file))",
        "ctypes.CDLL(None).prctl(PR_TASK_PERF_EVENTS_DISABLE := 31); read(file)",
    ],
    ids=[
        *("written", "child", "thread", "inherited", "repeated", "stretched", "after-a-full-journal"),
        *("spawned", "stretched-twice", "stretched-and-removed", "counters-off"),
    ],
)
def test_no_use_of_a_mapped_file_counts(cloche, big, work):
    before = f"file = sized(os.open('{big}', os.O_RDWR | os.O_CREAT), 100)"
    passes(cloche, f"churn(); {work}", "--write", big.parent, before=before)


def test_a_file_that_is_not_cached_does_not_count(cloche, big):
    before = f"{opening(big)}; os.fsync(file); os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)"
    passes(cloche, "read(file); churn()", "--write", big.parent, before=before)


READER = """
#include <string.h>
#include <sys/mman.h>
int main(void) {
    return !!memchr(mmap(0, 100 << 20, PROT_READ, MAP_PRIVATE, 0, 0), 'x', 100 << 20);
}
"""


# On Landlock a program cannot start without the supervisor, which answers its loader's calls.
@pytest.mark.parametrize("way", ["--profile=trusted", "--backend=native", "--backend=bwrap"])
def test_the_files_of_a_program_that_counters_cannot_follow_do_not_count(cloche, way, big):
    unreadable = big.with_name("unreadable")
    cloche.host("cc", "-xc", "-", "-o", unreadable, input=READER)
    unreadable.chmod(0o111)
    work = f"churn(); os.dup2(file, 0); os.spawnv(os.P_WAIT, '{unreadable}', ['reader'])"
    passes(cloche, work, way, "--write", big.parent, before=opening(big))


@pytest.mark.parametrize("after", ["", REST], ids=["exits", "lives"])
def test_the_time_of_children_that_nobody_waits_for_counts(cloche, after):
    require_counters()
    work = "signal.signal(signal.SIGCHLD, signal.SIG_IGN); [in_child(burn) for _ in range(8)]"
    run_unwatched(cloche, work, "--cpu-time=300ms", "--record=record.json", after=after, status=137)
    assert cloche.record()["outcome"]["limit"] == "cpu-time"
