"""start, exec, logs, ps and stop."""

import os
import signal
import subprocess

import pytest

from support.launches import HIDDEN, TOKEN
from support.named import await_end, has_command_line
from support.processes import is_running, scan_proc, state, wait_until

SECRET = {"env": {"TOKEN": TOKEN}}
SERVER = """import socket
server = socket.create_server(("127.0.0.1", 8000))
print("listening", flush=True)
while True: server.accept()[0].sendall(b"hello")"""
CLIENT = "import socket; print(socket.create_connection(('127.0.0.1', 8000)).recv(5).decode())"


def sleepers(sandboxes, seconds):
    return [pid for pid in sandboxes.processes() if has_command_line(pid, "sleep", seconds)]


@pytest.mark.both_users
def test_files_and_servers_last_between_commands_and_stop_leaves_nothing(cloche, sandboxes):
    assert sandboxes.start("-C", ".").stderr == ""
    sandboxes.sh('echo one > /tmp/a; echo two > "$HOME/b"; echo three > c')
    assert sandboxes.sh('cat /tmp/a "$HOME/b" c').stdout == "one\ntwo\nthree\n"
    assert sandboxes.exec("--detach", "python3", "-c", SERVER).stdout == ""
    sandboxes.await_log("listening")
    assert sandboxes.exec("python3", "-c", CLIENT).stdout == "hello\n"
    processes = sandboxes.processes()
    cloche("stop", "dev")
    assert not any(map(is_running, processes))
    assert sandboxes.sockets() == []


def test_a_trusted_sandbox_takes_its_private_directory_along(cloche, sandboxes):
    sandboxes.start("--profile=trusted")
    assert sandboxes.sh('echo "$HOME"').stdout.startswith(str(cloche.tmp))
    cloche("stop", "dev")
    assert list(cloche.tmp.iterdir()) == []


@pytest.mark.parametrize(
    "command, status, message",
    [
        (["sh", "-c", "exit 7"], 7, ""),
        (["sh", "-c", "kill -USR1 $$"], 128 + signal.SIGUSR1, ""),
        (["--timeout=50ms", "sleep", "300"], 124, ""),
        (["missing"], 127, "missing: not found in PATH; a program from outside the system needs --tool"),
        (["--detach", "missing"], 127, "missing"),
        (["--detach", "--tty", "missing"], 127, "missing"),
        (["/dev/null"], 126, "cannot run"),
        (["-w", "/nowhere", "true"], 125, "/nowhere"),
        (["--record=/nowhere/record.json", "true"], 125, "cannot write the record"),
        ([], 125, "a program"),
    ],
)
def test_statuses_are_those_of_run(sandboxes, command, status, message):
    sandboxes.start()
    assert message in sandboxes.exec(*command, status=status).stderr
    sandboxes.exec("true")


def test_variables_and_files_are_the_callers(cloche, sandboxes):
    sandboxes.start("-C.", "-e", "A=start", "-e", "B=start", env={"C": "keeper"})
    cloche.mkdir("sub")
    launch = f"""{cloche.path} exec dev -w sub -e B=exec -e C -e UNSET \
        --env-file <(echo D=x; echo 'E=${{D}}y') sh -c 'echo $A $B $C $E ${{UNSET-none}} $PWD'"""
    printed = cloche.host("bash", "-c", launch, env={"C": "client"}).stdout
    assert printed == f"start exec client xy none {cloche.dir}/sub\n"
    assert sandboxes.sh('echo "$B $C"', "-e", "C").stdout == "start \n"


def test_an_import_that_looks_secret_is_hidden_also_in_the_log(sandboxes):
    sandboxes.start()
    imported = {"env": {"API_KEY": TOKEN}}
    assert sandboxes.sh("echo $API_KEY", "-eAPI_KEY", **imported).stdout == f"{HIDDEN}\n"
    sandboxes.sh("echo $API_KEY", "-eAPI_KEY", "--detach", **imported)
    assert sandboxes.await_log("\n") == f"{HIDDEN}\n"


@pytest.mark.parametrize(
    "options",
    [["--read=/etc"], ["--network=host"], ["--secret=X"], ["-eX={secret}"], ["-eTOKEN=x"], ["--spec=x.json"]],
    ids=lambda options: options[0],
)
def test_exec_widens_nothing(cloche, sandboxes, options):
    sandboxes.start("--secret=TOKEN", **SECRET)
    cloche.refused("exec", "dev", *options, "echo", "ran")


@pytest.mark.both_users
def test_no_process_outside_shows_a_value(cloche, sandboxes):
    value = f"{TOKEN}-{os.getpid()}"
    sandboxes.start("--secret=TOKEN", env={"TOKEN": value})
    assert sandboxes.sh('test "${#TOKEN}" -gt 9 && echo "$TOKEN"').stdout == f"{HIDDEN}\n"
    assert scan_proc("environ", value) == scan_proc("cmdline", value) == []
    assert value not in cloche.refused("exec", "dev", "echo", value)
    if cloche.user.uid:
        keeper = sandboxes.processes()[0]
        assert "denied" in cloche.host("cat", f"/proc/{keeper}/maps", status=1).stderr


def test_the_keeper_holds_nothing_of_its_callers(cloche, sandboxes):
    launch = f"{cloche.path} start dev --secret TOKEN=fd:4 3>&1 4< <(echo $TOKEN) | cat"
    cloche.host("bash", "-c", launch, **SECRET)
    keeper = sandboxes.processes()[0]
    assert os.getsid(keeper) == keeper
    assert os.getuid() or os.readlink(f"/proc/{keeper}/cwd") == "/"
    assert sandboxes.sh("echo $TOKEN").stdout == f"{HIDDEN}\n"


@pytest.mark.parametrize("options", [[], ["--log-limit=2"]])
def test_the_background_writes_to_the_log_without_a_gap_in_redaction(sandboxes, options):
    sandboxes.start("--secret=TOKEN", **SECRET)
    script = """mkfifo /tmp/gate; printf 'abc %.9s' "$TOKEN"
        (read go < /tmp/gate; echo "${TOKEN#?????????} later" ) &"""
    assert sandboxes.sh(script, *options).stdout == ("ab" if options else "abc ")
    sandboxes.sh("echo > /tmp/gate")
    assert sandboxes.await_log("later") == f"{HIDDEN} later\n"


def test_the_log_keeps_its_end_and_says_so(cloche, sandboxes):
    sandboxes.start("--log-limit=1000")
    sandboxes.exec("--detach", "seq", "100000")
    notice, kept = sandboxes.await_log("100000").split("\n", 1)
    assert "older output was dropped" in notice
    assert kept == "".join(f"{number}\n" for number in range(1, 100_001))[-1000:]


def test_a_follower_gets_all_until_the_end_and_a_stalled_one_holds_nobody_up(cloche, sandboxes):
    sandboxes.start("--log-limit=4M")
    follower = cloche.start("logs", "dev", "--follow")
    sandboxes.sh("trap 'echo bye; exit' TERM; seq 300000; while :; do sleep 0.01; done", "--detach")
    sandboxes.await_log("300000")
    follower.expect("300000")
    cloche("stop", "dev")
    lines = follower.wait().stdout.split()
    assert (lines[:300_000], lines[-1]) == ([str(number) for number in range(1, 300_001)], "bye")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL, None])
def test_ending_a_command_ends_its_tree_and_no_other(sandboxes, profile, number):
    sandboxes.start(profile)
    sandboxes.sh("sleep 301 &")
    other = sandboxes.begin("echo ready; read line; echo $line")
    other.expect("ready")
    victim = sandboxes.begin("setsid sleep 302 & exec sleep 302", *([] if number else ["--timeout=1s"]))
    if number:
        wait_until(lambda: len(sleepers(sandboxes, "302")) == 2, "both run")
        victim.signal(number)
    victim.wait(status=-9 if number == signal.SIGKILL else 128 + number if number else 124)
    wait_until(lambda: not sleepers(sandboxes, "302"), "its tree has ended")
    assert len(sleepers(sandboxes, "301")) == 1
    assert other.wait(input="alive\n").stdout == "ready\nalive\n"


def test_neither_a_stalled_reader_nor_hashing_holds_up_others(cloche, sandboxes):
    os.truncate(cloche.write("large"), 2**40)
    sandboxes.start("-C.")
    stalled = sandboxes.begin("yes")
    stalled.expect("y")
    keeper = sandboxes.processes()[0]
    hashing = cloche.start("exec", "dev", "--record=record.json", "test", "large")
    wait_until(lambda: len(os.listdir(f"/proc/{keeper}/task")) > 1, "it hashes")
    sandboxes.exec("true")
    assert not (cloche.dir / "record.json").exists()
    hashing.signal(signal.SIGINT)
    hashing.wait(status=-signal.SIGINT)
    wait_until(
        lambda: all(state(int(each)) == "S" for each in os.listdir(f"/proc/{keeper}/task")), "it rests"
    )
    cloche("stop", "dev")


def test_many_commands_run_at_once(sandboxes):
    sandboxes.start()
    commands = [sandboxes.begin("echo ready; read line; echo $line") for _ in range(40)]
    for running in commands:
        running.expect("ready")
    assert sandboxes.listed()["dev"]["running"] == 40
    for number, running in enumerate(commands):
        assert running.wait(input=f"{number}\n").stdout == f"ready\n{number}\n"


@pytest.mark.parametrize("options", [[], ["--detach"]])
def test_a_record_says_what_ran(cloche, sandboxes, options):
    sandboxes.start("--secret=TOKEN", **SECRET)
    sandboxes.sh("echo $TOKEN; exit 3", "--record=record.json", *options, status=0 if options else 3)
    wait_until((cloche.dir / "record.json").exists, "the record is written")
    record = cloche.record()
    assert (record["outcome"]["exit_code"], record["stdout"]["redactions"]) == (3, 1)
    assert record["launch"]["program_sha256"]


def test_each_command_hears_of_the_host_that_it_was_refused(sandboxes):
    sandboxes.start("--allow-host=allowed.invalid")
    fetch = "import urllib.request; urllib.request.urlopen('http://refused.invalid')"
    for _ in range(2):
        errors = sandboxes.exec("python3", "-c", fetch, status=1).stderr
        assert any("cloche: " in line and "refused.invalid" in line for line in errors.splitlines())
    sandboxes.await_log("refused.invalid")


def test_ps_lists_them_by_name(cloche, sandboxes):
    assert sandboxes.listed() == {}
    sandboxes.start("-C.", name="web")
    sandboxes.start()
    sandboxes.exec("true")
    listed = sandboxes.listed()
    assert [(name, each["workspace"], each["commands"]) for name, each in listed.items()] == [
        ("dev", None, 1),
        ("web", str(cloche.dir), 0),
    ]
    assert [line.split()[0] for line in cloche("ps").stdout.splitlines()] == ["NAME", "dev", "web"]
    assert "no sandbox is named typo" in cloche.refused("stop", "dev", "typo", "web")
    assert sandboxes.sockets() == []


@pytest.mark.parametrize("name", ["", "..", "a/b", "a b", "x" * 65])
def test_a_bad_name_is_refused(cloche, sandboxes, name):
    assert "a sandbox's name" in cloche.refused("start", name)


@pytest.mark.parametrize(
    "options", [["--read=/nowhere"], ["--secret=UNSET"], ["--idle=soon"], ["--record=r"], ["true"]], ids=str
)
def test_a_refused_start_leaves_the_name_free(cloche, sandboxes, options):
    cloche.refused("start", "dev", *options)
    assert sandboxes.sockets() == []


def test_of_many_starts_one_gets_the_name(cloche, sandboxes):
    results = [running.wait(None) for running in [cloche.start("start", "dev") for _ in range(8)]]
    assert sorted(result.status for result in results) == [0] + [125] * 7
    assert all("dev is in use" in result.stderr for result in results if result.status)
    sandboxes.exec("true")


def test_a_runtime_folder_may_have_a_long_path(cloche, sandboxes):
    far = {"env": {"XDG_RUNTIME_DIR": cloche.mkdir("x" * 200)}}
    sandboxes.start(name="n" * 64, **far)
    cloche("stop", "n" * 64, **far)


@pytest.mark.parametrize("victim", [0, 1], ids=["keeper", "supervisor"])
@pytest.mark.parametrize("command", [["exec", "dev", "true"], ["logs", "dev"], ["stop", "dev"]], ids=str)
def test_a_killed_sandbox_is_reported_once_and_then_unknown(cloche, sandboxes, victim, command):
    sandboxes.start()
    running = sandboxes.begin("echo ready; sleep 300")
    running.expect("ready")
    processes = sandboxes.processes()
    os.kill(processes[victim], signal.SIGKILL)
    assert "killed" in running.wait(status=125).stderr
    await_end(processes)
    assert "dev has died" in cloche.refused(*command)
    assert sandboxes.sockets() == []
    assert "no sandbox is named dev" in cloche.refused(*command)


def test_the_name_of_a_killed_sandbox_is_free(sandboxes):
    sandboxes.start()
    processes = sandboxes.processes()
    os.kill(processes[0], signal.SIGKILL)
    await_end(processes)
    sandboxes.start()
    sandboxes.exec("true")


@pytest.mark.parametrize("cause", ["term", "socket", "timeout"])
def test_it_ends_with_its_commands(cloche, sandboxes, cause):
    sandboxes.start(*["--timeout=2s"] * (cause == "timeout"))
    running = sandboxes.begin("echo ready; exec sleep 300")
    running.expect("ready")
    processes = sandboxes.processes()
    if cause == "term":
        os.kill(processes[0], signal.SIGTERM)
    if cause == "socket":
        (sandboxes.folder / "dev").unlink()
    running.wait(status=124 if cause == "timeout" else 143)
    await_end(processes)
    assert sandboxes.sockets() == []


def test_only_time_without_commands_is_idle(sandboxes):
    sandboxes.start("--idle=1s")
    sandboxes.sh("sleep 1.3; sleep 300 &", stdin=subprocess.DEVNULL)
    wait_until(lambda: not sandboxes.listed(), "it ends, however often it is listed")


def test_stop_ends_a_sandbox_whose_keeper_is_suspended(cloche, sandboxes):
    sandboxes.start()
    processes = sandboxes.processes()
    os.kill(processes[0], signal.SIGSTOP)
    wait_until(lambda: state(processes[0]) == "T", "the keeper is suspended")
    cloche("stop", "dev")
    assert not any(map(is_running, processes))
