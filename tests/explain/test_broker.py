"""The broker itself, as `cloche explain` uses it."""

import platform
from contextlib import closing

import pytest

from support.explanations import explain
from support.named import Sandboxes
from support.processes import wait_until

SECCOMP = {"x86_64": 317, "aarch64": 277}[platform.machine()]

# Keeps a listener whose filter allows everything, and runs its arguments under that.
WATCHER = f"""if True:
    import ctypes, struct, subprocess, sys
    libc = ctypes.CDLL(None)
    allow = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
    assert libc.prctl(38, 1, 0, 0, 0) == 0
    assert libc.syscall({SECCOMP}, 1, 8, struct.pack("HP", 1, ctypes.addressof(allow))) > 0
    sys.exit(subprocess.call(sys.argv[1:]))
"""


def test_under_another_listener_explain_is_refused(cloche):
    result = cloche.host("python3", "-c", WATCHER, cloche.path, "explain", "echo", "ran", status=125)
    assert result.stdout == "" and "Linux allows only one" in result.stderr


def test_under_another_listener_an_optional_set_is_dropped(cloche):
    cloche.dir.chmod(0o2775)
    script = "mkdir -p folder; chmod 2700 folder || echo refused"
    assert cloche.sh(script, "-C", ".").stdout == ""
    result = cloche.host("python3", "-c", WATCHER, cloche.path, "run", "-C", ".", "sh", "-c", script)
    assert result.stdout == "refused\n"


def test_a_worker_cannot_listen_itself(cloche):
    assert "AssertionError" in cloche("explain", "python3", "-c", WATCHER, "true", status=1).stderr


def test_handlers_that_wait_hold_up_no_other_call(cloche):
    """The stand-in for a name server waits a second for each question: minutes, if one by one."""
    script = """if True:
        import socket
        waiting = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(300)]
        for each in waiting:
            each.connect(("127.0.0.1", 53))
    """
    explain(cloche, "python3", "-c", script, status=0)


def test_a_handler_that_waits_for_another_call_holds_up_no_other_call(cloche):
    """With a mask, that back end opens each file itself, and one end of a FIFO waits for the other."""
    cloche.write(".env", "A=b\n")
    script = "mkfifo pipe; cat pipe & echo through > pipe; wait"
    assert cloche("explain", "--backend=landlock", "-C", ".", "sh", "-c", script).stdout == "through\n"


def test_many_processes_and_threads_are_all_seen(cloche):
    files = [cloche.write(cloche.home / f"file{number:02}") for number in range(64)]
    script = """if True:
        import os, sys, threading
        half = sys.argv[1 + bool(os.fork()) :: 2]
        threads = [threading.Thread(target=os.path.exists, args=[path]) for path in half]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        try: os.wait()
        except ChildProcessError: pass
    """
    assert explain(cloche, "python3", "-c", script, *files).launch == {"read": [str(file) for file in files]}


@pytest.mark.needs("dash")
@pytest.mark.parametrize("launch", ["explain", "run --backend=landlock"])
def test_the_end_of_a_child_fails_no_call_of_a_shell(cloche, launch):
    """The child only sends the signal, so that it comes thousands of times."""
    cloche.write(".env", "A=b\n")
    script = """
        while kill -CHLD $$; do :; done &
        for each in $(seq 2000); do test -d /usr && test -w . || echo failed; done
        kill $!"""
    assert cloche(*launch.split(), "-C", ".", "dash", "-c", script).stdout == ""


def test_other_programs_keep_their_handlers(cloche):
    script = """if True:
        import os, signal, sys
        signal.signal(signal.SIGCHLD, lambda *_: sys.exit(7))
        if not os.fork():
            while ") S " not in open(f"/proc/{os.getppid()}/stat").read():
                pass
            os._exit(0)
        os.read(os.pipe()[0], 1)
    """
    explain(cloche, "python3", "-c", script, status=7)


def test_a_lasting_sandbox_serves_each_command_and_keeps_no_thread(cloche):
    cloche.dir.chmod(0o2775)
    with closing(Sandboxes(cloche)) as sandboxes:
        sandboxes.start("-C", ".")
        for number, terminal in enumerate(["--no-tty", "--tty"] * 2):
            sandboxes.sh(f"mkdir {number} && chmod 2700 {number}", terminal)
        wait_until(lambda: sandboxes.sh("ls /proc/1/task").stdout == "1\n", "the broker's threads have ended")


def test_its_threads_take_nothing_from_the_limit_on_processes(cloche):
    script = "cat /dev/null | cat | cat; echo started"
    assert cloche("explain", "--pids=4", "sh", "-c", script).stdout == "started\n"
    assert (
        cloche("explain", "--pids=2", "sh", "-c", "sleep 60 & sleep 60 & echo started", status=None).stdout
        == ""
    )


def test_a_plain_run_has_no_broker(cloche):
    assert cloche.sh("ls /proc/1/task; grep Seccomp: /proc/1/status").stdout.split() == ["1", "Seccomp:", "2"]


def test_a_launch_inside_a_sandbox_names_the_filter_around_it(cloche):
    result = cloche.run("--read", cloche.path.parent, cloche.path, "run", "true", status=125)
    assert "a seccomp filter around Cloche" in result.stderr
    assert "uses Landlock" not in result.stderr
