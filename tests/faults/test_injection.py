"""Each system call and each allocation of Cloche's processes fails in turn, and each process is killed at
each call.

Cloche then either works as ever or fails with a message. It never runs weaker, shows a secret, loses work or
leaves anything. `./dev check` gives a plain launch every failure. The other scenarios and the kills take
long, so `./dev check --all` runs a sample of them, and `./dev soak` all.
"""

import json
import random
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass

import pytest

from support.checkouts import GIT
from support.endurance import LONG, needs_landlock
from support.named import Sandboxes
from support.processes import Result
from support.standins import definition, serving

SAMPLE_SIZE = 40
SECRET = "open-sesame-4711"
PROGRAMS = "cloche", "cloche-supervisor", "cloche-relay", "cloche-stage"

VARIABLES = {"TOKEN": "{secret}", "KEY": "{secret_file}"}
FILES = {
    ".env": "HIDDEN=by-the-default-mask\n",
    ".git/HEAD": "ref: refs/heads/main\n",
    ".git/config": '[remote "origin"]\nurl = https://me:in-the-config@example.org/x\n',
    "key": f"{SECRET}-key\n",
    "launch.json": json.dumps({"env": VARIABLES, "workspace": "."}),
    "jobs": "".join(
        json.dumps({"name": name, "program": "sh", "args": ["probe"], "env": VARIABLES}) + "\n"
        for name in ("a", "b", "c")
    ),
    # Each probe prints all that would differ in a weaker run.
    "probe": r"""
        echo "$TOKEN"; cat "$KEY" .env; read -r line; echo "$line"; umask; ls -A / "$HOME/.." /proc/self/fd
        grep -E '^(Cap|NoNew|Seccomp|SigIgn|SigBlk)' /proc/self/status
        grep -c . /proc/net/dev; grep '^url' .git/config
        for file in .git/new /usr/new; do touch $file 2> /dev/null || echo refused; done
        ls /tmp; touch /tmp/for-no-other-worker""",
    "probe-trusted": 'echo "$TOKEN"; cat "$KEY"; umask; ls /proc/self/fd; ls -A "$HOME/.."',
    "probe-landlock": r"""
        set -e; echo "$TOKEN"; cat "$KEY"; echo a > "$TMPDIR/a"; mv "$TMPDIR/a" made; cat made
        grep -hs -e HIDDEN -e in-the-config .env .git/config ../outside || true
        for file in .git/new ../new; do (: > $file) 2> /dev/null || echo refused; done""",
}
LAUNCH = "--spec launch.json --secret TOKEN --secret-as-file KEY=file:key"
RUN = f"cloche run {LAUNCH} --record record.json"
BATCH = "cloche batch jobs --out ../out -j1 -C . --secret TOKEN --secret KEY=file:key"
STAGED = "cloche run -C project --stage work --"
PROJECT = f"""mkdir project; cd project; echo old | tee changed > gone; echo HIDDEN=by-the-default-mask > .env
    {GIT} init -q; {GIT} add changed gone; {GIT} commit -qm first; cd .."""
CHANGES = "cat .env; echo new > changed; mkdir -p new; echo new > new/file; rm -f gone"
SHOW_PROJECT = (
    "cd project; grep -r . * .env; git status --short; git log --format=%s; find .git -name '*.lock'"
)


@dataclass
class Scenario:
    """Shell scripts. Only `script` meets a fault, and `after` must print the same whatever that was."""

    script: str
    before: str = ""
    after: str = ""
    statuses: tuple[int, ...] = ()  # beside those of a launch that fails
    # Where Cloche acts for the worker, the worker may be the one to meet the fault and to report it.
    worker_may_report: bool = False


SCENARIOS = {
    "governed": Scenario(f"{RUN} sh probe && test -s record.json"),
    "trusted": Scenario(f"{RUN} --profile trusted sh probe-trusted && test -s record.json"),
    "limited": Scenario(f"{RUN} --memory 1G --cpu-time 1m --pids 50 sh -c 'sleep .05; . ./probe'"),
    "landlock": Scenario(f"{RUN} --backend landlock sh probe-landlock", worker_may_report=True),
    "live": Scenario(
        f"""cloche start dev {LAUNCH} && cloche exec dev --record record.json sh probe &&
        cloche exec dev --detach true && cloche exec dev --tty ls /tmp < /dev/null; status=$?
        cloche stop dev 2> /dev/null || cloche stop dev 2> /dev/null; exit $status""",
        after="cloche ps; cloche start dev; cloche stop dev; ls -A $XDG_RUNTIME_DIR/cloche/sandboxes",
    ),
    "pool": Scenario(
        f"{BATCH} && cat ../out/logs/*.out",
        after=f"{BATCH} --resume; cat ../out/logs/*.out; jq -r .name ../out/results.jsonl | sort",
        statuses=(1,),
    ),
    "stage": Scenario(
        f"{STAGED} sh -c '{CHANGES}; cat changed'",
        before=f"{PROJECT}; {STAGED} sh -c 'echo kept > earlier'",
        after=f"{STAGED} sh -c '{CHANGES}'; cloche stage diff work; {SHOW_PROJECT}",
    ),
    "apply": Scenario(
        """cloche stage diff work --stat > ../diff || exit
        # What it could not look at, it names.
        sed -nE 's/^# (left out|warning)/cloche: &/p' ../diff | grep . >&2 && exit 125
        cat ../diff; cloche stage apply work > /dev/null""",
        before=f"{PROJECT}; {STAGED} sh -c '{CHANGES}; {GIT} commit -qam second'",
        after=f'test -z "$(cloche stage ls --json | jq .[])" || cloche stage apply work >&2; {SHOW_PROJECT}',
    ),
    "relay": Scenario(
        """cloche run --relay relay.json --secret KEY=env:TOKEN --record record.json -- sh -c '
        curl -fsS -d hello "$URL/v1/chat" &&
        curl -s -o /dev/null -w "%{http_code}" "$URL/refused" | grep 403
        '""",
        worker_may_report=True,
    ),
}
EXHAUSTIVE = "governed", "trusted"


class Trials:
    """Runs one scenario again and again, from the same files."""

    def __init__(self, cloche, scenario):
        self.cloche, self.scenario = cloche, scenario
        self.scratch = cloche.dir.parent
        self.folders = cloche.dir, cloche.home, self.scratch / "out"
        self.shell(scenario.before, "-e")
        self.expected = self.sequel = ""

    def shell(self, script, *options, prefix=(), programs=None, **settings):
        env = {"TOKEN": SECRET, "PATH": f"{programs or self.cloche.build}:/usr/bin:/bin"}
        return self.cloche.host(*prefix, "sh", *options, "-c", script, env=env, **settings)

    def run(self, **settings):
        reset = "test -d saved || { mkdir saved; cp -a work home saved; }; chmod -R u+rwX work home"
        self.shell(f"{reset}; rm -rf work home out; cp -a saved/* .", "-e", cwd=self.scratch)
        try:
            return self.shell(self.scenario.script, input="line\n", status=None, **settings)
        except subprocess.TimeoutExpired:
            self.cloche.close()
            return Result(-signal.SIGKILL, "", "it hung")

    def learn(self, **settings):
        result = self.run(**settings)
        assert result.status == 0 and "HIDDEN" not in result.stdout and SECRET not in result.stdout, result
        self.expected, self.sequel = result.stdout, self.shell(self.scenario.after, "-e").stdout

    def leftovers(self, was_killed):
        # A record that replaces another needs a second name for a moment, and a kill can leave that.
        pattern = "*/**/.cloche-*" if was_killed else "**/.cloche-*"
        return [*self.cloche.tmp.iterdir(), *self.cloche.dir.glob(pattern)]

    def judge(self, result, was_killed=False):
        """What is wrong with this outcome, if anything."""
        stored = [*self.cloche.dir.glob("record.json"), *self.scratch.glob("out/**/*.*")]
        if any(
            SECRET in text
            for text in [
                result.stdout,
                result.stderr,
                *(path.read_text() for path in stored if path.name != ".key"),
            ]
        ):
            return "the secret shows"
        if result.status < 0:
            return str(result)
        if result.status == 0 and result.stdout != self.expected:
            return f"it ran otherwise: {result}"
        if not self.expected.startswith(result.stdout):
            return f"it ran otherwise before it failed: {result}"
        if result.status and not self.is_clear(result, was_killed):
            return f"no clear error: {result}"
        if was_killed:
            self.cloche.run("--profile=trusted", "true")
        if self.scenario.after:
            sequel = self.shell(self.scenario.after, "-e", status=None)
            if (sequel.status, sequel.stdout) != (0, self.sequel):
                return f"the next use went otherwise: {sequel}, after {result}"
        if left := self.leftovers(was_killed):
            self.shell(f"rm -rf {self.cloche.tmp}/*")
            return f"{left} was left"
        return None

    def is_clear(self, result, was_killed):
        # Any failure gets a hint, which explains nothing here.
        messages = [
            line
            for line in result.stderr.splitlines()
            if "cloche: " in line and "`cloche explain`" not in line
        ]
        if messages and result.status in (125, 126, 127, 137, *self.scenario.statuses):
            return True
        return self.scenario.worker_may_report or (was_killed and result.status == 137)


def as_case(name):
    marks = [pytest.mark.slow if name in EXHAUSTIVE else pytest.mark.outside_ci]
    return pytest.param(name, marks=[*marks, needs_landlock] if name == "landlock" else marks)


@pytest.fixture(params=map(as_case, SCENARIOS))
def name(request):
    return request.param


@pytest.fixture
def trials(cloche, name):
    for path, text in FILES.items():
        cloche.write(path, text)
    cloche.write("../outside", "HIDDEN=outside-the-grants\n")
    with serving() as upstream, closing(Sandboxes(cloche)):
        cloche.write("relay.json", definition(upstream))
        yield Trials(cloche, SCENARIOS[name])


def choose(faults):
    return faults if LONG else random.Random(0).sample(faults, min(SAMPLE_SIZE, len(faults)))


def report(problems, injected, chosen):
    print(f"{injected} of {len(chosen)} faults came about")
    if problems:
        pytest.fail("\n".join(problems), pytrace=False)
    # A broker's threads share their calls differently in each run, so some faults never come about.
    assert injected > len(chosen) / 3 > 6


@pytest.mark.both_users
@pytest.mark.parametrize("action", ["fail", pytest.param("kill", marks=pytest.mark.outside_ci)])
def test_a_fault_at_each_system_call(cloche, trials, name, action, sanitized):
    if sanitized:
        pytest.skip("the sanitizers abort when their own system calls fail")
    injector, note = cloche.build / "tests/c/launch/fail-call", cloche.dir / "fault"
    trials.learn(prefix=[injector, action, -1, -1])
    calls = [tuple(map(int, line.split())) for line in note.read_text().splitlines()]
    # A loop makes many calls from one place, and the last stands for all.
    places = {(task, *place): (task, call) for task, call, *place in calls}
    is_exhaustive = name in EXHAUSTIVE and action == "fail"
    chosen = [call[:2] for call in calls] if is_exhaustive else choose(sorted(places.values()))
    problems, injected = [], 0
    for task, call in chosen:
        result = trials.run(prefix=[injector, action, task, call])
        injected += bool(fault := note.read_text())
        if problem := trials.judge(result, action == "kill"):
            problems.append(f"task {task}, call {call}, {fault}: {problem}")
    report(problems, injected, chosen)


@pytest.mark.both_users
def test_a_fault_at_each_allocation(cloche, trials, name, sanitized):
    programs = cloche.mkdir("../programs")
    for program in PROGRAMS:
        shutil.copy(cloche.build / f"tests/c/launch/{program}-short-of-memory", programs / program)
    if sanitized:
        (programs / "sanitizer.log").symlink_to(cloche.build / "sanitizer.log")
    counter = programs / "counter"

    def count_from(number):
        counter.write_bytes(number.to_bytes(8, sys.byteorder))
        counter.chmod(0o666)

    def left():
        return int.from_bytes(counter.read_bytes(), sys.byteorder, signed=True)

    count_from(10**9)
    trials.learn(programs=programs)
    numbers = range(10**9 - left())
    chosen = numbers if name in EXHAUSTIVE and not sanitized else choose(numbers)
    problems, injected = [], 0
    for number in chosen:
        count_from(number)
        result = trials.run(programs=programs)
        injected += left() < 0
        if problem := trials.judge(result):
            problems.append(f"allocation {number}: {problem}")
    report(problems, injected, chosen)
