"""A launch keeps its private directory out of what a running sandbox shows."""

import os
import re
import signal
import stat
from pathlib import Path

import pytest

from support.processes import wait_until
from support.shell import Shell
from support.stages import STRACE

HOLD = "sh", "-c", "echo made-up >~/note; echo started; read line"
SHOWN = "a running sandbox shows that folder"


def hold(cloche, *options, **env):
    running = cloche.start("run", *options, *HOLD, env=env)
    running.expect("started\n")
    return running


def is_refused(cloche, *options):
    return SHOWN in cloche.run(*options, "true", status=125).stderr


def home_for(cloche, root):
    return Path(cloche.sh("echo ~", "--profile=trusted", env={"TMPDIR": root}).stdout.strip())


@pytest.mark.both_users
def test_a_later_launch_keeps_out_of_a_running_sandbox(cloche, backend):
    root = cloche.mkdir("deep/root")
    shell = Shell(cloche, cloche.dir, backend)
    later = hold(cloche, "--profile=trusted", TMPDIR=root)
    assert shell.ask("grep -r made-up") == ""
    later.wait(input="\n")
    assert home_for(cloche, root).parent.parent == Path(f"/tmp/cloche-private-{cloche.user.uid}")
    for profile in "trusted", "governed":
        assert is_refused(cloche, f"--profile={profile}", "--private-root", root)
    assert list(root.iterdir()) == []
    shell.running.wait()
    assert home_for(cloche, root).is_relative_to(root)


def test_a_granted_folder_is_known_wherever_it_goes(cloche):
    cloche.mkdir("data/root")
    hold(cloche, "--read=data")
    cloche.host("mv", "data", "moved")
    assert is_refused(cloche, "--private-root=moved/root")


@pytest.mark.parametrize("option", ["--private-root=a/root", "--mask=a", "--mask=a/root", "--read=a"])
def test_a_root_that_every_sandbox_hides_can_be_used(cloche, backend, option):
    """The last is hidden as the sandboxes' own TMPDIR."""
    root = cloche.mkdir("a/root")
    env = {"TMPDIR": root} if option == "--read=a" else {}
    for _ in range(3):
        hold(cloche, backend, "-C", ".", option, **env)
    assert home_for(cloche, root).is_relative_to(root)
    cloche.run("--private-root", root, "true")


def test_one_sandbox_that_shows_a_root_counts_among_many_that_hide_it(cloche):
    root = cloche.mkdir("a/root")
    for number in range(7):
        hold(cloche, "-C", ".", "--mask=a", *["--read=a/root"] * (number == 3))
    assert is_refused(cloche, "--private-root", root)
    other = cloche.mkdir("b")
    for number in range(7):
        hold(cloche, "--read=b", *["--mask=b"] * (number != 3))
    assert is_refused(cloche, "--private-root", other)


def test_each_of_many_granted_folders_is_known(cloche):
    hold(cloche, "--mask=data", *(f"--read={cloche.mkdir(f'data/{number}')}" for number in range(120)))
    assert is_refused(cloche, "--private-root=data/0") and is_refused(cloche, "--private-root=data/119")
    cloche.run("--private-root=.", "true")


def test_launches_with_one_root_in_their_workspace_start_together(cloche):
    cloche.mkdir("root")
    cloche.host("sh", "-c", f"seq 60 | xargs -P 6 -n 1 {cloche.path} run -C . --private-root root true")


def test_a_killed_launch_leaves_no_trace(cloche):
    root = cloche.mkdir("root")
    running = hold(cloche, "-C", ".")
    assert not home_for(cloche, root).is_relative_to(root)
    os.kill(running.pid, signal.SIGKILL)
    running.wait(None)
    assert home_for(cloche, root).is_relative_to(root)


def test_a_worker_cannot_forge_a_trace(cloche, backend):
    """It locks all that it can open of what could hold one."""
    script = """
import fcntl, os, sys
for path in "/proc/1/cmdline", "/", ".", "root":
    try:
        fcntl.lockf(os.open(path, os.O_RDONLY), fcntl.LOCK_SH)
    except OSError:
        pass
print("started", flush=True)
sys.stdin.read()
"""
    root = cloche.mkdir("root")
    cloche.start("run", backend, "-C", ".", "--mask=root", "python3", "-c", script).expect("started\n")
    cloche.run("--private-root", root, "true")
    assert is_refused(cloche, "--private-root", ".")


@pytest.mark.needs("strace")
def test_a_sandbox_hides_a_root_that_is_chosen_while_it_is_planned(cloche):
    """It is stopped where it probes the workspace's socket, when it has read the notes and has no trace."""
    root, log = cloche.mkdir("root"), cloche.write(cloche.home / "log")
    cloche.write("control", "made-up")
    os.mknod(cloche.dir / "socket", stat.S_IFSOCK | 0o666)
    stop = "-o", log, "-econnect", "-einject=connect:signal=STOP:when=1"
    sandbox = cloche.start_host(*STRACE, *stop, cloche.path, "run", "-C", ".", "grep", "-rls", "made-up")
    stopped = wait_until(lambda: re.findall(r"(\d+) +--- stopped by", log.read_text()), "the sandbox stops")
    hold(cloche, "--private-root", root)
    os.kill(int(stopped[0]), signal.SIGCONT)
    assert sandbox.wait(None).stdout == "control\n"


def test_a_root_among_the_systems_files_is_out_of_reach(cloche):
    """In a namespace of the test's own, /opt is one of its folders."""
    script = f"""
        mkfifo go ready
        hold() {{
            "$@" sh -c 'echo made-up >~/note; echo; read line' <go >ready &
            exec 3>go; read line <ready
        }}
        hold {cloche.path} run --private-root /opt
        grep -rh made-up /opt; {cloche.path} run sh -c '! grep -r made-up /opt'
        echo >&3; wait; mkdir /opt/other
        hold {cloche.path} run
        ! {cloche.path} run --private-root /opt/other true; echo >&3; wait
    """
    user = f"--map-user={cloche.user.uid}", f"--map-group={cloche.user.gid}"
    mount = "unshare", "-rm", "sh", "-ec", 'mount --bind "$0" /opt; exec "$@"', cloche.mkdir("opt")
    result = cloche.host(*mount, "unshare", *user, "sh", "-ec", script)
    assert result.stdout == "made-up\n" and SHOWN in result.stderr
