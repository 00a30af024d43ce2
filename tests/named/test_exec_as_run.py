"""The tests of `run`'s streams and terminal again, with each `run` turned into `start` and `exec`."""

import runpy

import pytest

from support import REPOSITORY
from support.processes import state, wait_until

STAND_IN = """#!/bin/bash
[[ $1 == run ]] || exec "{cloche}" "$@"
shift
for_start=() for_exec=()
while [[ $1 == -* ]]; do
    case $1 in
    --) shift && break ;;
    --tty | --no-tty | --log-limit=* | --record=*) for_exec+=("$1") ;;
    --log-limit | --record) for_exec+=("$1" "$2") && shift ;;
    --*=* | -C?*) for_start+=("$1") ;;
    *) for_start+=("$1" "$2") && shift ;;
    esac
    shift
done
TMPDIR={private} "{cloche}" start "s$$" "${{for_start[@]}}" < /dev/null || exit
exec "{cloche}" exec "s$$" "${{for_exec[@]}}" -- "$@"
"""

# These look at what only `run` has: its own descendants, the identity of `plan`, and its hints.
ONLY_FOR_RUN = {
    "test_ctrl_z_stops_the_job_and_fg_continues_it",
    "test_a_terminal_does_not_change_the_identity",
    "test_notices_count_against_the_log_limit",
}

for source in "tests/launch/test_streams.py", "tests/terminal/test_terminal.py":
    for name, value in runpy.run_path(str(REPOSITORY / source)).items():
        if name.startswith(("test_", "terminal")) and name not in ONLY_FOR_RUN:
            globals()[name] = value


@pytest.fixture(autouse=True)
def through_exec(cloche, sandboxes):
    script = STAND_IN.format(cloche=cloche.path, private=cloche.mkdir(cloche.home / "private"))
    cloche.path = cloche.write(cloche.home / "stand-in", script, 0o755)


@pytest.mark.both_users
@pytest.mark.parametrize("options", ["", "--no-tty"])
def test_ctrl_z_stops_the_command_and_fg_continues_it(terminal, cloche, sandboxes, options):
    sandboxes.start()
    shell = terminal.start("bash", "--norc", "--noediting", "-i")
    terminal.expect("prompt> ")
    terminal.type(f"{cloche.path} exec dev {options} -- sh -c 'echo $((6*7)); read a; echo got $a'\n")
    terminal.expect("42\r")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    worker = sandboxes.processes()[-1]
    assert state(worker) == "T"
    assert sandboxes.exec("echo", "served").stdout == "served\n"
    terminal.type("fg\n")
    wait_until(lambda: state(worker) != "T", "the worker continues")
    terminal.type("more\n")
    terminal.expect("got more")
    terminal.expect("prompt> ")
    terminal.type("exit\n")
    shell.wait()


@pytest.mark.both_users
def test_what_a_shell_on_a_terminal_leaves_in_the_background_goes_on(terminal, cloche, sandboxes):
    sandboxes.start()
    script = "mkfifo /tmp/gate; (read go < /tmp/gate; echo later) & echo now"
    terminal.start(cloche.path, "exec", "dev", "sh", "-c", script).wait()
    terminal.expect("now")
    sandboxes.sh("echo > /tmp/gate", "--timeout=20s")
    assert sandboxes.await_log("later") == "later\r\n"
