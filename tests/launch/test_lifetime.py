"""However a launch ends, its processes and its private directory end with it."""

import os
import random
import signal
import stat
import time
from pathlib import Path

import pytest
from support.launches import Sleepers
from support.processes import descendants, is_running, scan_proc, wait_until


@pytest.fixture
def private(cloche):
    return cloche.mkdir("private")


def is_empty(folder):
    return list(folder.iterdir()) == []


@pytest.mark.both_users
def test_the_tree_ends_with_the_main_process(cloche, profile):
    sleepers = Sleepers()
    script = f"{sleepers.command} & (trap '' TERM; setsid {sleepers.command} &); echo ready; read go"
    running = cloche.start("run", profile, "sh", "-c", script)
    wait_until(lambda: len(sleepers.alive()) == 2, "both children run")
    assert running.wait(input="go\n").stdout == "ready\n"
    assert sleepers.alive() == []


def test_children_that_keep_forking_end_too(cloche, profile):
    sleepers = Sleepers()
    script = f"for i in 1 2 3; do (for j in $(seq 100); do setsid {sleepers.command} & done) & done; read go"
    running = cloche.start("run", profile, "sh", "-c", script)
    wait_until(sleepers.alive, "a child runs")
    running.wait(input="go\n")
    assert sleepers.alive() == []


def test_orphans_are_reaped_while_it_runs(cloche, profile):
    script = "pid=$(sh -c 'true & echo $!'); while [ -e /proc/$pid ]; do sleep 0.01; done"
    cloche.sh(script, profile)


REAP_NOTHING = """
import ctypes, os, subprocess, sys
PR_SET_CHILD_SUBREAPER = 36
assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1) == 0
subprocess.run(sys.argv[1:], check=True)
print(open(f"/proc/self/task/{os.getpid()}/children").read().split())
"""


@pytest.mark.both_users
def test_no_zombie_is_left_to_a_parent_that_does_not_reap(cloche, profile):
    launch = [cloche.path, "run", profile, "sh", "-c", "sleep 300 & true &"]
    assert cloche.host("python3", "-c", REAP_NOTHING, *launch).stdout == "[]\n"


def test_a_trusted_private_directory_is_new_and_in_the_callers_tmpdir(cloche):
    first, second = (Path(cloche.run("--profile=trusted", "pwd").stdout.strip()) for _ in range(2))
    assert first != second and first.is_relative_to(cloche.tmp)
    assert is_empty(cloche.tmp)


def test_a_sandboxs_private_directory_is_a_tmpfs_at_a_fixed_path(cloche):
    first, second = (cloche.sh("pwd; stat -f -c %T .").stdout for _ in range(2))
    assert first == second and first.endswith("\ntmpfs\n")


@pytest.mark.both_users
def test_a_private_root_puts_it_on_disk_out_of_others_reach(cloche, profile, private):
    running = cloche.start(
        "run", profile, "--private-root=private", "sh", "-c", ": > ~/note; echo ready; read go"
    )
    running.expect("ready")
    [note] = private.rglob("note")
    top = note.parent.parent
    assert stat.S_IMODE(top.stat().st_mode) == 0o700
    running.wait(input="go\n")
    assert is_empty(private)


LITTER = """
import os, socket, sys
os.chdir(os.environ["HOME"])
os.makedirs("read-only/locked")
for name in "read-only/file", "read-only/locked/file":
    open(name, "w").close()
os.symlink(sys.argv[1], "read-only/link")
os.symlink(sys.argv[1] + "/keep", "link")
os.mkfifo("fifo")
socket.socket(socket.AF_UNIX).bind("socket")
os.chmod("read-only/locked", 0)
os.chmod("read-only", 0o555)
os.chdir("../tmp")
for _ in range(2500):
    os.mkdir("deep")
    os.chdir("deep")
os.chmod(os.environ["HOME"] + "/..", 0)
"""


@pytest.mark.both_users
def test_whatever_it_leaves_is_removed_and_no_link_is_followed(cloche, profile, private):
    keep = cloche.write("outside/keep", "kept", 0o444)
    keep.parent.chmod(0o555)
    cloche.run(profile, "--private-root", private, "python3", "-c", LITTER, keep.parent)
    assert is_empty(private)
    assert keep.read_text() == "kept"
    assert [stat.S_IMODE(path.stat().st_mode) for path in (keep, keep.parent)] == [0o444, 0o555]


def test_a_private_directory_swapped_for_a_link_is_not_followed(cloche):
    keep = cloche.write("outside/keep", "kept")
    cloche.sh(f'top=$PWD; cd /; rm -r "$top"; ln -s {keep.parent} "$top"', "--profile=trusted")
    assert keep.read_text() == "kept"


@pytest.mark.both_users
@pytest.mark.parametrize("launch, status", [(["./orphan"], 127), (["--timeout=100ms", "sleep", "300"], 124)])
def test_it_is_gone_after_a_failure(cloche, profile, private, launch, status):
    cloche.write("orphan", "#!/no/such/interpreter\n", 0o755)
    cloche.run(profile, "--private-root", private, *launch, status=status)
    assert is_empty(private)


@pytest.mark.both_users
@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_nothing_survives_a_killed_caller(cloche, profile, private, kill):
    sleepers = Sleepers()
    script = f"trap '' TERM HUP; setsid {sleepers.command} & {sleepers.command}"
    running = cloche.start("run", profile, "--private-root", private, "sh", "-c", script)
    wait_until(lambda: len(sleepers.alive()) == 2, "both children run")
    tree = descendants(running.pid)
    kill(running.pid, signal.SIGKILL)
    wait_until(lambda: not any(map(is_running, tree)), "the tree has ended")
    assert is_empty(private)


@pytest.mark.both_users
def test_nothing_survives_a_caller_killed_at_any_moment(cloche, profile, private, sanitized):
    sleepers = Sleepers()
    moments = random.Random(3)
    for _ in range(60):
        running = cloche.start("run", profile, "--private-root", private, *sleepers.command.split())
        time.sleep(moments.uniform(0, 0.03 if sanitized else 0.004))
        os.killpg(running.pid, signal.SIGKILL)
        running.wait(-signal.SIGKILL)
    wait_until(lambda: is_empty(private) and not sleepers.alive(), "every launch has cleared up")
    assert scan_proc("cmdline", str(private)) == []


def start_and_kill_all(cloche, *options):
    """Stopped first, so that neither Cloche nor its supervisor sees the other go."""
    running = cloche.start("run", *options, "sh", "-c", "echo ready; exec sleep 300")
    running.expect("ready")
    tree = [running.pid, *descendants(running.pid)]
    for pid in tree:
        os.kill(pid, signal.SIGSTOP)
    for pid in reversed(tree):
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not any(map(is_running, tree)), "the tree has ended")


@pytest.mark.both_users
def test_a_later_launch_removes_what_a_killed_supervisor_left_and_nothing_else(cloche, profile, private):
    options = [profile, "--private-root", private]
    keep = cloche.write("private/cloche-notes/keep", "kept")
    living = cloche.start("run", *options, "sh", "-c", "echo mine > ~/note; echo ready; read go; cat ~/note")
    living.expect("ready")
    in_use = set(private.glob("*/*"))
    start_and_kill_all(cloche, *options)
    assert set(private.glob("*/*")) > in_use
    cloche.run(*options, "true")
    assert set(private.glob("*/*")) == in_use
    assert living.wait(input="go\n").stdout == "ready\nmine\n"
    assert keep.read_text() == "kept"


@pytest.mark.both_users
def test_a_killed_supervisor_is_a_failure_and_takes_the_worker_along(cloche, profile):
    running = cloche.start("run", profile, "sh", "-c", "echo ready; exec sleep 300")
    running.expect("ready")
    *_, supervisor, worker = descendants(running.pid)
    os.kill(supervisor, signal.SIGKILL)
    assert running.wait(125).stderr.startswith("cloche: ")
    wait_until(lambda: not is_running(worker), "the worker has ended")


@pytest.mark.both_users
def test_launches_that_start_together_keep_out_of_each_others_way(cloche, profile, private):
    launch = f"{cloche.path} run {profile} --private-root private sh -c 'echo {{}} > ~/n; cat ~/n'"
    printed = cloche.host("sh", "-c", f"seq 60 | xargs -P 12 -I{{}} {launch}").stdout
    assert sorted(map(int, printed.split())) == list(range(1, 61))
    assert is_empty(private)
