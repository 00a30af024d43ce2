"""Exit statuses, time-outs and forwarded signals."""

import os
import signal

import pytest
from support.launches import Sleepers
from support.processes import descendants, is_running, wait_until

RECORD = "--record=record.json"


@pytest.mark.both_users
@pytest.mark.parametrize("code", [0, 1, 124, 125, 127, 255])
def test_the_status_is_the_workers_own(cloche, profile, code):
    cloche.sh(f"exit {code}", profile, RECORD, status=code)
    assert cloche.record()["outcome"] == {
        "reason": "exited",
        "exit_code": code,
        "signal": None,
        "limits_hit": [],
    }


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGSEGV, signal.SIGUSR1])
def test_a_signal_gives_128_and_its_number(cloche, profile, number):
    cloche.sh(f"kill -{number:d} $$", profile, RECORD, status=128 + number)
    assert cloche.record()["outcome"] == {
        "reason": "signaled",
        "exit_code": None,
        "signal": number,
        "limits_hit": [],
    }


@pytest.mark.both_users
@pytest.mark.parametrize(
    "program, status",
    [("no-such-program", 127), ("./missing", 127), ("./plain", 126), ("./folder", 126), ("./orphan", 127)],
)
def test_a_program_that_cannot_start(cloche, profile, program, status):
    cloche.write("plain", "#!/bin/sh\n")
    cloche.write("orphan", "#!/no/such/interpreter\n", 0o755)
    cloche.mkdir("folder")
    assert program.removeprefix("./") in cloche.refused("run", profile, program, status=status)


@pytest.mark.parametrize("timeout", ["300ms", "0.3", "0.005m"])
def test_a_time_out_gives_124(cloche, profile, timeout):
    cloche.run(profile, RECORD, "--timeout", timeout, "sleep", 300, status=124)
    record = cloche.record()
    assert record["outcome"]["reason"] == "timeout"
    assert record["usage"]["wall_ns"] >= 250_000_000


def test_a_worker_that_ends_in_time_is_not_kept_waiting(cloche, profile):
    cloche.sh("exit 3", profile, "--timeout=1h", "--grace=1h", status=3)


@pytest.mark.both_users
def test_a_time_out_sends_term_to_the_whole_tree(cloche, profile):
    child = 'trap "echo child; exit" TERM; sleep 300 & wait'
    script = f"trap 'wait; echo parent; exit 0' TERM; setsid sh -c '{child}' & wait"
    assert cloche.sh(script, profile, "--timeout=2s", "--grace=1h", status=124).stdout == "child\nparent\n"


@pytest.mark.both_users
def test_kill_follows_after_the_grace(cloche, profile):
    sleepers = Sleepers()
    script = f"trap '' TERM; setsid {sleepers.command} & echo ready; {sleepers.command}"
    assert cloche.sh(script, profile, RECORD, "--timeout=2s", "--grace=100ms", status=124).stdout == "ready\n"
    assert cloche.record()["outcome"] == {
        "reason": "timeout",
        "exit_code": None,
        "signal": signal.SIGKILL,
        "limits_hit": ["timeout"],
    }
    assert sleepers.alive() == []


def test_a_time_out_ends_a_stopped_worker(cloche, profile):
    cloche.sh("kill -STOP $$", profile, "--timeout=300ms", "--grace=100ms", status=124)


def test_a_time_out_holds_while_nobody_reads_the_output(cloche, profile):
    running = cloche.start("run", profile, "--timeout=2s", "--grace=100ms", "yes")
    running.expect("y")
    tree = descendants(running.pid)
    wait_until(lambda: not any(map(is_running, tree[-1:])), "the worker has ended")
    running.wait(124)


COUNT_SIGNALS = """
import signal, sys
wanted = {int(sys.argv[1]), signal.SIGUSR2}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
while signal.sigwait(wanted) != signal.SIGUSR2:
    print("caught", flush=True)
"""


@pytest.mark.both_users
@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1]
)
def test_a_signal_to_the_callers_group_arrives_exactly_once(cloche, profile, number):
    """A terminal sends Ctrl-C to the whole group, which must not hold the worker as well."""
    running = cloche.start("run", profile, "python3", "-c", COUNT_SIGNALS, int(number))
    running.expect("ready")
    os.killpg(running.pid, number)
    running.expect("caught")
    running.signal(signal.SIGUSR2)
    assert running.wait().stdout == "ready\ncaught\n"


def test_a_worker_that_traps_term_decides_the_status(cloche, profile):
    script = "trap 'echo bye; exit 0' TERM; sleep 300 & echo ready; wait"
    running = cloche.start("run", profile, "sh", "-c", script)
    running.expect("ready")
    running.signal(signal.SIGTERM)
    assert running.wait(0).stdout == "ready\nbye\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_worker_that_does_not_trap_it_dies_of_it(cloche, profile, number):
    running = cloche.start("run", profile, RECORD, "sh", "-c", "echo ready; exec sleep 300")
    running.expect("ready")
    running.signal(number)
    assert running.wait(None).status in (128 + number, -number)
    assert cloche.record()["outcome"]["signal"] == number
    assert list(cloche.tmp.iterdir()) == []


def test_a_signal_arrives_while_nobody_reads_the_output(cloche, profile):
    running = cloche.start("run", profile, "yes")
    running.expect("y")
    worker = descendants(running.pid)[-1]
    running.signal(signal.SIGTERM)
    wait_until(lambda: not is_running(worker), "the worker has ended")


def test_a_workers_signal_to_its_group_spares_the_caller(cloche, profile):
    launch = f"{cloche.path} run {profile} sh -c 'kill -KILL 0'; echo $?"
    assert cloche.host("sh", "-c", launch).stdout == "137\n"
    assert list(cloche.tmp.iterdir()) == []


@pytest.mark.both_users
def test_the_status_arrives_though_the_caller_ignores_sigchld(cloche, profile):
    cloche.sh("exit 7", profile, preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN), status=7)
