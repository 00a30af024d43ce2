"""A worker's own pseudo-terminal, driven from a real one."""

import fcntl
import os
import select
import shlex
import signal
import termios

import pytest

from support.processes import DEADLINE, descendants, state, wait_until

pytestmark = pytest.mark.both_users

SECRET = "windmill-4711-on-the-hill"
WITH_SECRET = ["--secret", "TOKEN"]


class Terminal:
    """What a user sees and types."""

    def __init__(self, cloche):
        self.cloche = cloche
        self.master, self.slave = os.openpty()
        os.fchown(self.slave, cloche.user.uid, cloche.user.gid)
        self.resize(30, 100)
        self.first_modes = self.modes()
        self.seen = ""
        self.read_to = 0

    def start(self, *command, **options):
        def control():
            fcntl.ioctl(self.slave, termios.TIOCSCTTY, 0)

        streams = dict.fromkeys(["stdin", "stdout", "stderr"], self.slave)
        env = {"TERM": "xterm-test", "TOKEN": SECRET, "PS1": "prompt> "}
        return self.cloche.start_host(*command, preexec_fn=control, env=env, **{**streams, **options})

    def run(self, script, *arguments, **options):
        return self.start(self.cloche.path, "run", *arguments, "--", "sh", "-c", script, **options)

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, text):
        while text not in self.seen[self.read_to :]:
            assert select.select([self.master], [], [], DEADLINE)[0], f"no {text!r} in {self.seen!r}"
            self.seen += os.read(self.master, 65536).decode()
        self.read_to = self.seen.index(text, self.read_to) + len(text)

    def resize(self, rows, columns):
        termios.tcsetwinsize(self.master, (rows, columns))

    def modes(self):
        return termios.tcgetattr(self.slave)

    def is_as_at_first(self):
        return self.modes() == self.first_modes

    def await_raw(self):
        wait_until(lambda: not self.modes()[3] & termios.ICANON, "the terminal is raw")


@pytest.fixture
def terminal(cloche):
    terminal = Terminal(cloche)
    yield terminal
    os.close(terminal.master)
    os.close(terminal.slave)


@pytest.mark.parametrize("profile", ["governed", "trusted"])
def test_the_worker_has_a_terminal_of_its_own_with_redaction(terminal, profile):
    script = r"""test -t 0 -a -t 1 -a -t 2 && echo "$TERM"; printf '\033[31m%s\033[0m\n' "$TOKEN"
        echo "$TOKEN" > /dev/tty; echo reopened > /dev/stdout; stat -Lc '<%d:%T>' /dev/stdin"""
    running = terminal.run(script, "--profile", profile, *WITH_SECRET)
    terminal.expect("xterm-test\r\n\033[31m[REDACTED]\033[0m\r\n[REDACTED]\r\nreopened\r\n<")
    terminal.expect(">")
    running.wait()
    callers = os.fstat(terminal.slave)
    assert f"<{callers.st_dev}:{os.minor(callers.st_rdev):x}>" not in terminal.seen
    assert terminal.is_as_at_first()


def test_the_terminal_has_a_name(terminal):
    running = terminal.run('echo named > "$(tty)"')
    terminal.expect("named")
    running.wait()


def test_a_secret_of_several_lines_is_hidden_although_the_terminal_adds_returns(cloche):
    result = cloche.sh('echo "$TOKEN"', "--tty", *WITH_SECRET, env={"TOKEN": "ab\ncd"})
    assert result.stdout == "[REDACTED]\r\n"


def test_the_size_follows_the_window(terminal):
    running = terminal.run("trap 'stty size; exit' WINCH; stty size; while :; do sleep 0.01; done")
    terminal.expect("30 100")
    terminal.resize(40, 120)
    terminal.expect("40 120")
    running.wait()


def test_typing_echoes_although_it_starts_like_a_secret(terminal):
    running = terminal.run("echo ready; cat > /dev/null", *WITH_SECRET)
    terminal.expect("ready\r\n")
    terminal.type(SECRET[:2])
    terminal.expect(SECRET[:2])
    terminal.type(SECRET[2:] + "\n\x04")
    terminal.expect("[REDACTED]\r\n")
    running.wait()


@pytest.mark.parametrize("options", [[], ["--no-tty"]])
def test_ctrl_c_arrives_once(terminal, options):
    script = "trap 'echo caught' INT; echo ready; until read line; do :; done; echo done"
    running = terminal.run(script, *options)
    terminal.expect("ready")
    terminal.type("\x03")
    terminal.expect("caught")
    terminal.type("\n")
    terminal.expect("done")
    running.wait()
    assert terminal.seen.count("caught") == 1


def test_without_a_terminal_of_its_own_it_does_not_get_the_callers(terminal):
    running = terminal.run(
        "test -t 0 || test -t 1 || echo x > /dev/tty || echo none; cat; echo end", "--no-tty"
    )
    terminal.expect("none")
    terminal.type("line\n\x04")
    terminal.expect("end")
    running.wait()


@pytest.mark.parametrize("typed", ["", "one line\n", "no line end"])
def test_a_forced_terminal_passes_on_the_end_of_input(cloche, typed):
    assert cloche.sh('echo "<$(wc -c)>"', "--tty", input=typed).stdout.endswith(f"<{len(typed)}>\r\n")


def test_a_redirected_error_stream_stays_apart(terminal, cloche):
    with open(cloche.dir / "errors", "w") as errors:
        running = terminal.run("echo out; echo err >&2", stderr=errors)
    terminal.expect("out")
    running.wait()
    assert (cloche.dir / "errors").read_text() == "err\n"


@pytest.mark.parametrize("options", ["", "--no-tty", "--profile trusted"])
def test_ctrl_z_stops_the_job_and_fg_continues_it(terminal, cloche, options):
    shell = terminal.start("bash", "--norc", "--noediting", "-i")
    terminal.expect("prompt> ")
    terminal.type(
        f"{cloche.path} run {options} -- sh -c {shlex.quote('echo $((6*7)); read a; echo got $a')}\n"
    )
    terminal.expect("42\r")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    assert state(descendants(shell.pid)[-1]) == "T"
    terminal.type("fg\n")
    wait_until(lambda: state(descendants(shell.pid)[-1]) != "T", "the worker continues")
    terminal.type("more\n")
    terminal.expect("got more")
    terminal.expect("prompt> ")
    terminal.type("exit\n")
    shell.wait()


def test_in_the_background_it_leaves_the_keyboard_to_the_shell(terminal, cloche):
    shell = terminal.start("bash", "--norc", "--noediting", "-i")
    terminal.type(f"{cloche.path} run -- sh -c {shlex.quote('echo $((6*7)); read a; echo got $a')} &\n")
    terminal.expect("42\r")
    terminal.type("echo $((7*8))\n")
    terminal.expect("56\r")
    terminal.type("fg\n")
    terminal.await_raw()
    terminal.type("more\n")
    terminal.expect("got more")
    terminal.expect("prompt> ")
    terminal.type("exit\n")
    shell.wait()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_the_callers_modes_return_however_it_ends(terminal, cloche, number):
    outer = terminal.start(
        "sh", "-c", f"{cloche.path} run -- sh -c 'stty -echo; echo ready; sleep 300'; sleep 300"
    )
    terminal.expect("ready")
    terminal.await_raw()
    os.kill(descendants(outer.pid)[0], number)
    wait_until(terminal.is_as_at_first, "the modes are restored")
    os.killpg(outer.pid, signal.SIGKILL)


def test_a_terminal_does_not_change_the_identity(cloche):
    cloche.run("--tty", "--record", "record.json", "true", env={"TERM": "vt100"})
    record = cloche.record()
    assert record["identity"] == cloche.plan("true")["identity"]
    assert record["worker_environment"]["environment_variables"]["TERM"] == "{imported}"


@pytest.mark.parametrize("options", ["", "--no-tty"])
def test_ctrl_c_ends_the_script_around_it(terminal, cloche, options):
    script = f"{cloche.path} run {options} -- sh -c 'echo ready; exec sleep 300'; echo went on"
    shell = terminal.start("bash", "-c", script)
    terminal.expect("ready")
    terminal.type("\x03")
    shell.wait(status=-signal.SIGINT)
    assert terminal.is_as_at_first()


def test_overlapping_launches_give_the_terminal_back(terminal, cloche):
    wait_for = f"{cloche.path} run -C . -- sh -c 'touch $0; until [ -e $1 ]; do sleep 0.01; done'"
    script = f"""({wait_for} first second; touch done) < /dev/tty &
        until [ -e first ]; do sleep 0.01; done; {wait_for} second done; wait"""
    terminal.start("sh", "-c", script).wait()
    assert terminal.is_as_at_first()


def test_an_end_of_input_that_was_typed_ahead_arrives(terminal):
    terminal.type("ab\n\x04")
    terminal.expect("ab")
    running = terminal.run('echo "<$(wc -c)>"')
    terminal.expect("<3>")
    running.wait()


def test_a_pager_further_down_the_pipeline_keeps_its_keys(terminal, cloche):
    pager = (
        "read ready; exec < /dev/tty; stty -icanon; echo paging; sleep 0.2; echo got $(head -c1); touch done"
    )
    worker = "echo ready; until [ -e done ]; do sleep 0.01; done"
    running = terminal.start("sh", "-c", f"{cloche.path} run -C . sh -c '{worker}' | ({pager})")
    terminal.expect("paging")
    terminal.type("q")
    terminal.expect("got q")
    running.wait()


@pytest.mark.parametrize("command", [["bash", "--norc"], ["sh", "-c", "cat; cat; echo $((6*7))"]])
def test_a_forced_terminal_ends_every_reader(cloche, command):
    assert "42" in cloche.run("--tty", *command, input="echo $((6*7))\n").stdout


def test_a_forced_terminal_loses_nothing_of_a_long_line(cloche):
    assert cloche.sh('echo "<$(wc -c)>"', "--tty", input="x" * 20_000 + "\n").stdout.endswith("<20001>\r\n")


def test_a_forced_terminal_ends_with_its_reader(cloche):
    assert cloche.host("sh", "-c", f"{cloche.path} run --tty yes | head -1").stdout == "y\r\n"
