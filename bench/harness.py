"""Times commands beside their peers, as an ordinary user, and reports each ratio against its target.

    with harness.area("launch") as bench:
        bench.compare("true", Command([bench.cloche, "run", "true"]), Command(peer), "bubblewrap", faster=2)

The rows are also kept in build/results/AREA.json.
"""

import json
import multiprocessing
import os
import statistics
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from support.stage import BUILD, ORDINARY, User, scratch_folder, staged_build

SYSTEM_PATH = "/usr/bin:/bin"


@dataclass
class Command:
    arguments: Sequence[str | Path]
    env: Mapping[str, str] = field(default_factory=dict)
    stdin: str | Path = os.devnull
    stdout: str | Path = os.devnull
    status: int = 0

    def run(self) -> float:
        """The seconds that it took. A command that fails has not done the work, so that is an error."""
        words = [str(word) for word in self.arguments]
        environment = {"PATH": SYSTEM_PATH, **self.env}
        with open(self.stdin, "rb") as source, open(self.stdout, "wb") as sink:
            streams = [(os.POSIX_SPAWN_DUP2, source.fileno(), 0), (os.POSIX_SPAWN_DUP2, sink.fileno(), 1)]
            start = time.perf_counter()
            # Forking Python, as `subprocess` may, would take as long as a launch.
            _, status = os.waitpid(os.posix_spawnp(words[0], words, environment, file_actions=streams), 0)
            seconds = time.perf_counter() - start
        if os.waitstatus_to_exitcode(status) != self.status:
            raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), words[:8])
        return seconds


def shell(script: str, **env: str) -> Command:
    return Command(["/bin/bash", "-o", "pipefail", "-c", script], env)


@dataclass
class Row:
    work: str
    ours: float
    theirs: float
    peer: str
    unit: str
    speedup: float
    target: str
    met: bool | None
    peak_bytes: int | None

    def __str__(self) -> str:
        verdict = {True: "met", False: "MISSED", None: ""}[self.met]
        ratio = f"{1 / self.speedup:.2f}x the cost" if "<=" in self.target else f"{self.speedup:.2f}x as fast"
        if self.target.startswith("+-"):
            ratio = f"{1 / self.speedup - 1:+.2%}"
        memory = f"{self.peak_bytes / 2**20:.1f} MiB" if self.peak_bytes else ""
        figures = f"{self._show(self.ours):>12} {self._show(self.theirs):>12} {self.peer:<18}"
        return f"{self.work:<50} {figures} {ratio:>16} {memory:>10}  {self.target} {verdict}".rstrip()

    def _show(self, value: float) -> str:
        if self.unit != "s":
            return f"{value:,.0f} {self.unit}" if value >= 100 else f"{value:.2f} {self.unit}"
        return f"{value * 1e6:.1f} us" if value < 1e-4 else f"{value * 1e3:,.2f} ms"


def _become(user: User, folder: Path) -> None:
    if user.uid != os.getuid():
        os.setgroups([])
        os.setgid(user.gid)
        os.setuid(user.uid)
    os.chdir(folder)
    os.environ["PATH"] = SYSTEM_PATH


def _medians(commands: Sequence[Command], runs: int) -> list[float]:
    """Interleaved, so that drift and noise meet all alike. The first round only warms the caches."""
    rounds = [[command.run() for command in commands] for _ in range(runs + 1)]
    return [statistics.median(times) for times in zip(*rounds[1:])]


class Bench:
    """Commands start in the scratch folder `dir`. `build` holds the built programs."""

    def __init__(self, build: Path, folder: Path, user: User) -> None:
        self.build = build
        self.cloche = build / "cloche"
        self.dir = folder
        self.user = user
        self.rows: list[Row] = []

    def time(self, *commands: Command, runs: int = 5) -> list[float]:
        """The median seconds of each."""
        context = multiprocessing.get_context("fork")
        with ProcessPoolExecutor(1, context, _become, (self.user, self.dir)) as timer:
            return timer.submit(_medians, commands, runs).result()

    def output(self, *arguments: str | Path, env: Mapping[str, str] = {}) -> str:
        """What a program prints, for those that time themselves."""
        path = self.dir / ".output"
        self.time(Command(arguments, env, stdout=path), runs=0)
        return path.read_text()

    def peak_bytes(self, command: Command) -> int:
        """The resident size of its largest process. A child of Python's would start at Python's size."""
        report = self.dir / ".peak"
        timed: list[str | Path] = ["/usr/bin/time", "--quiet", "-f%M", "-o", report, *command.arguments]
        self.time(Command(timed, command.env, command.stdin, command.stdout, command.status), runs=0)
        return int(report.read_text()) * 1024

    def compare(
        self,
        work: str,
        ours: Command,
        theirs: Command,
        peer: str,
        *,
        runs: int = 5,
        faster: float | None = None,
        within: float | None = None,
        memory: bool = False,
    ) -> Row:
        our_time, their_time = self.time(ours, theirs, runs=runs)
        peak = self.peak_bytes(ours) if memory else None
        return self.row(work, our_time, their_time, peer, faster=faster, within=within, peak_bytes=peak)

    def row(
        self,
        work: str,
        ours: float,
        theirs: float,
        peer: str,
        *,
        unit: str = "s",
        faster: float | None = None,
        within: float | None = None,
        tolerance: float | None = None,
        peak_bytes: int | None = None,
    ) -> Row:
        """Reports two costs, or two rates if `unit` ends in "/s". The target is to be at least `faster` times
        as fast as the peer, to cost at most `within` times as much, or to differ by at most `tolerance`."""
        speedup = ours / theirs if unit.endswith("/s") else theirs / ours
        target, met = "", None
        if faster:
            target, met = f">= {faster:g}x", speedup >= faster
        elif within:
            target, met = f"<= {within:g}x", 1 / speedup <= within
        elif tolerance:
            target, met = f"+-{tolerance / theirs:.1%}", abs(ours - theirs) <= tolerance
        self.rows.append(Row(work, ours, theirs, peer, unit, speedup, target, met, peak_bytes))
        print(self.rows[-1], flush=True)
        return self.rows[-1]


@contextmanager
def area(name: str, user: User = ORDINARY) -> Iterator[Bench]:
    print(f"\n{name:<50} {'cloche':>12} {'peer':>12}", flush=True)
    with staged_build() as build, scratch_folder(user) as folder:
        bench = Bench(build, folder, user)
        yield bench
    results = BUILD / "results" / f"{name}.json"
    results.parent.mkdir(exist_ok=True)
    results.write_text(json.dumps([asdict(row) for row in bench.rows], indent=2) + "\n")
