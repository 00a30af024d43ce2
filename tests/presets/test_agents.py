"""Each agent's real npm package, with the command of docs/agents.md, on an island with a scripted model."""

import fcntl
import os
import re
import select
import shutil
import subprocess
import termios
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from support.models import FIRST_WORDS, LAST_WORDS, Model
from support.processes import DEADLINE
from support.stage import User, scratch_folder
from support.standins import SECRET

pytestmark = [pytest.mark.outside_ci, pytest.mark.needs("node", "nsenter"), pytest.mark.xdist_group("agents")]

MODULES = Path(__file__).parent / "agents/node_modules"
# Agents start slowly on a loaded machine.
PATIENCE = 3 * DEADLINE
# All that the agent's processes were given, in a file that no redaction touches, and a result for the model.
LOOK = "cat /proc/*/environ /proc/*/cmdline >seen.bin 2>/dev/null; echo answer-$((6 * 7))"


@dataclass
class Agent:
    name: str
    secret: str
    header: str
    program: str  # below node_modules; for a native one, what its install script would copy
    ask: str  # without a terminal, and free to run a command
    resume: str
    prompt: str  # what it shows on a terminal once it takes a question
    trust: str = ""  # the answer with which a user trusts the folder, if it asks
    # What it asks before it runs a command, if it does.
    permission: str = ""
    on_terminal: str = ""  # arguments


AGENTS = [
    Agent(
        "claude",
        "ANTHROPIC_API_KEY",
        "x-api-key",
        "@anthropic-ai/claude-code-linux-*64/claude",
        ask="--allowedTools=Bash -p",
        resume="--continue -p",
        prompt="Claude Code v",
        trust="Yes, I trust",
        permission="Do you want to proceed",
        # Its default mode has the server judge each command, which the scripted model cannot.
        on_terminal="--permission-mode=default",
    ),
    Agent(
        "codex",
        "OPENAI_API_KEY",
        "Authorization",
        "@openai/codex/bin/codex.js",
        ask="exec",
        resume="exec resume --last",
        prompt="Ask Codex",
        trust="1. Trust and continue",
    ),
    Agent(
        "gemini",
        "GEMINI_API_KEY",
        "x-goog-api-key",
        "@google/gemini-cli/bundle/gemini.js",
        ask="--yolo -p",
        resume="--resume latest -p",
        prompt="Type your message",
        permission="Allow once",
    ),
    Agent(
        "opencode",
        "ANTHROPIC_API_KEY",
        "x-api-key",
        "opencode-linux-*64/bin/opencode",
        ask="run",
        resume="run --continue",
        prompt="Ask anything",
    ),
]


@pytest.fixture(scope="module")
def programs():
    """A folder for PATH, where every user can reach it."""
    if not MODULES.exists():
        pytest.skip("the agents are not installed; ./dev check --all installs them")
    with scratch_folder(User(os.getuid(), os.getgid())) as folder:
        if subprocess.run(["cp", "-al", MODULES, folder], stderr=subprocess.DEVNULL).returncode:
            shutil.rmtree(folder / "node_modules", ignore_errors=True)
            shutil.copytree(MODULES, folder / "node_modules", symlinks=True)
        (folder / "bin").mkdir()
        for agent in AGENTS:
            (program,) = (folder / "node_modules").glob(agent.program)
            (folder / "bin" / agent.name).symlink_to(program)
        for node in folder.glob("node_modules/.node/bin/node"):
            (folder / "bin/node").symlink_to(node)
        subprocess.run(["chmod", "-R", "a+rX", folder], check=True)
        yield folder / "bin"


@pytest.fixture(params=AGENTS, ids=lambda agent: agent.name)
def agent(request):
    return request.param


@pytest.fixture
def model(cloche, island, programs):
    cloche.env["PATH"] = f"{programs}:/usr/bin:/bin"
    cloche.host("git", "init", "-q")
    cloche.write("look.sh", LOOK)
    island.respond = Model("sh look.sh")
    yield island.respond
    island.respond.may_finish.set()


def goal(cloche, agent, secret=None):
    secret = secret or agent.secret
    cloche.env[secret] = SECRET
    options = f"-C . --preset dev --preset {agent.name} --secret {secret} --state {cloche.home}/.cache/agent"
    return cloche.path, "run", *options.split(), "--", agent.name


def check_the_key_stayed_outside(cloche, island, header):
    seen = (cloche.dir / "seen.bin").read_bytes()
    assert b"cloche-relay-placeholder" in seen and SECRET.encode() not in seen
    assert all(request.headers[header].endswith(SECRET) for request in island.requests)
    assert not any(SECRET.encode() in request.body for request in island.requests)
    cloche.host("grep", "-rF", SECRET, cloche.home, cloche.dir, status=1)


def test_it_answers_runs_a_command_and_keeps_its_session(cloche, island, model, agent):
    result = cloche.host(*goal(cloche, agent), *agent.ask.split(), "Name a flower", seconds=PATIENCE)
    assert LAST_WORDS in result.stdout
    assert "cloche:" not in result.stderr
    assert "answer-42" in model.turns[-1]

    cloche.host(*goal(cloche, agent), *agent.resume.split(), "And another", seconds=PATIENCE)
    assert all(text in model.turns[-1] for text in ["Name a flower", LAST_WORDS, "And another"])
    check_the_key_stayed_outside(cloche, island, agent.header)


@pytest.mark.parametrize(
    "secret, header",
    [("OPENAI_API_KEY", "Authorization"), ("GOOGLE_GENERATIVE_AI_API_KEY", "x-goog-api-key")],
)
def test_opencode_takes_the_provider_whose_key_is_given(cloche, island, model, secret, header):
    result = cloche.host(*goal(cloche, AGENTS[-1], secret), "run", "Name a flower", seconds=PATIENCE)
    assert LAST_WORDS in result.stdout
    assert "answer-42" in model.turns[-1]
    check_the_key_stayed_outside(cloche, island, header)


def test_one_sandbox_serves_two_agents_of_one_provider(cloche, island, model):
    script = "claude --allowedTools=Bash -p First && opencode run Second"
    presets = "--preset=claude", "--preset=opencode", "--tool=claude", "--tool=opencode"
    cloche.env["ANTHROPIC_API_KEY"] = SECRET
    result = cloche.sh(script, "-C", ".", *presets, "--secret=ANTHROPIC_API_KEY", seconds=PATIENCE)
    assert result.stdout.count(LAST_WORDS) == 2
    assert "cloche:" not in result.stderr


class Screen:
    """A terminal that keeps its text in ASCII and without spaces, since agents place words one by one."""

    def __init__(self, cloche, *command):
        self.master, slave = os.openpty()
        os.fchown(slave, cloche.user.uid, cloche.user.gid)
        termios.tcsetwinsize(self.master, (50, 140))
        self.shown, self.earlier = b"", ""
        self.running = cloche.start_host(
            *command,
            **dict.fromkeys(["stdin", "stdout", "stderr"], slave),
            env={"TERM": "xterm-256color"},
            preexec_fn=lambda: fcntl.ioctl(slave, termios.TIOCSCTTY, 0),
        )
        os.close(slave)

    @property
    def text(self):
        controls = rb"\x1b(\[[0-?]*[ -/]*[@-~]|[]P_][^\a\x1b]*(\a|\x1b\\))|\s"
        return re.sub(controls + rb"|[\x80-\xff]", b"", re.sub("❯|›".encode(), b">", self.shown)).decode()

    def turn_page(self):
        self.shown, self.earlier = b"", self.earlier + self.text

    def type(self, text):
        os.write(self.master, text.encode())

    def shows(self, words, seconds):
        deadline = time.monotonic() + seconds
        while "".join(words.split()) not in self.text:
            left = deadline - time.monotonic()
            if left < 0 or not select.select([self.master], [], [], left)[0]:
                return False
            try:
                self.shown += (data := os.read(self.master, 65536))
            except OSError:
                pytest.fail(f"it has ended, after {self.text[-2000:]}")
            # Agents wait for the terminal to say where its cursor is, and what it is.
            self.type("\x1b[1;1R" * data.count(b"\x1b[6n") + "\x1b[?62c" * data.count(b"\x1b[c"))
        return True

    def expect(self, words):
        assert self.shows(words, PATIENCE), f"no {words!r} in {self.text[-3000:]}"

    def choose(self, answer):
        """Moves a dialog's mark to the answer. Each key gets time to show, or the next would undo it."""
        self.expect(answer)
        for _ in range(int(PATIENCE)):
            self.shows("the end of time", 2)
            if self.text.rpartition(">")[2].startswith("".join(answer.split())):
                return
            self.type("\x1b[B")
        pytest.fail(f"cannot choose {answer!r} in {self.text[-3000:]}")

    def press(self, key, until):
        """Again and again, as a user would: an agent drops keys right after a dialog or a paste."""
        for _ in range(int(PATIENCE)):
            self.type(key)
            if self.shows(until, 1):
                return
        pytest.fail(f"no {until!r} in {self.text[-3000:]}")


def test_it_starts_on_a_terminal_and_streams(cloche, island, model, agent):
    model.may_finish.clear()
    screen = Screen(cloche, *goal(cloche, agent), *agent.on_terminal.split())
    try:
        if agent.trust:
            screen.choose(agent.trust)
            screen.turn_page()
            screen.press("\r", until=agent.prompt)
        screen.expect(agent.prompt)
        screen.type("Name a flower")
        screen.expect("flower")
        if agent.permission:
            screen.press("\r", until=agent.permission)
        screen.press("\r", until=FIRST_WORDS)
        assert LAST_WORDS not in screen.text
        model.may_finish.set()
        screen.expect(LAST_WORDS)
    finally:
        screen.running.close()
        os.close(screen.master)
    assert re.findall("cloche:[^;]*", screen.earlier + screen.text) == []
    assert "answer-42" in model.turns[-1]
    check_the_key_stayed_outside(cloche, island, agent.header)
