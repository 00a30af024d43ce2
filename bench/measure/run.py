"""A record's time beside hyperfine's and its peak beside the true one, and judging beside xargs and cmp."""

import json
import os
import shlex
import shutil
import statistics
from pathlib import Path
from typing import Any

import harness
from bubblewrap import DEFAULT_VIEW
from harness import Bench, Command, shell

CORES = len(os.sched_getaffinity(0))
SUBMISSIONS = 2000
LIMITS = {"timeout": "5s", "cpu_time": "2s", "memory": "256M", "pids": 16, "output_limit": "1M"}


def subject(bench: Bench) -> Path:
    return bench.build / "bench/measure/subject"


def usage(bench: Bench, *arguments: str) -> Any:
    """Without a limit, so without a cgroup."""
    bench.output(bench.cloche, "run", "--record=record.json", subject(bench), *arguments)
    return json.loads((bench.dir / "record.json").read_text())["usage"]


def hyperfine(bench: Bench, *arguments: str) -> float:
    command = shlex.join([str(subject(bench)), *arguments])
    bench.output("hyperfine", "--shell=none", "--warmup=1", "--runs=1", "--export-json=times.json", command)
    return float(json.loads((bench.dir / "times.json").read_text())["results"][0]["median"])


def spin(bench: Bench, milliseconds: int, runs: int) -> None:
    arguments = "spin", str(milliseconds)
    pairs = [(usage(bench, *arguments)["wall_ns"] / 1e9, hyperfine(bench, *arguments)) for _ in range(runs)]
    ours, theirs = (statistics.median(map(float, times)) for times in zip(*pairs))
    work = f"the reported time of a spin of {milliseconds:,} ms"
    bench.row(work, ours, theirs, "hyperfine", tolerance=max(theirs / 100, 0.3e-3))


def peak(bench: Bench, processes: int, mebibytes: int, runs: int = 10) -> None:
    held = processes * mebibytes
    peaks = [usage(bench, "hold", str(processes), str(mebibytes))["peak_memory_bytes"] for _ in range(runs)]
    worst = max((int(size) / 2**20 for size in peaks), key=lambda size: abs(size - held))
    work = f"{processes} x {mebibytes} MiB for 50 ms, the worst of {runs} peaks"
    bench.row(work, worst, held, "what they hold", unit="MiB", tolerance=held / 20)


def write_contest(bench: Bench) -> None:
    for name in ("programs", "questions", "answers"):
        (bench.dir / name).mkdir()
    for number in range(SUBMISSIONS):
        terms = range(number, number + 100)
        shutil.copy(subject(bench), bench.dir / f"programs/{number}")
        (bench.dir / f"questions/{number}").write_text("".join(f"{term}\n" for term in terms))
        (bench.dir / f"answers/{number}").write_text(f"{sum(terms)}\n")


def batch(bench: Bench, inputs: int, **settings: str) -> Command:
    """Runs each program on so many inputs."""
    path = bench.dir / f"jobs-{inputs}-{len(settings)}.jsonl"
    with path.open("w") as file:
        for number in range(SUBMISSIONS):
            job = {
                "program": f"programs/{number // inputs}",
                "stdin": f"questions/{number}",
                "expect": {"stdout": f"answers/{number}"},
            }
            print(json.dumps({**job, **LIMITS, **settings}), file=file)
    return shell(f'exec {bench.cloche} batch {path} --out "$(mktemp -dp .)" 2>/dev/null')


def xargs() -> Command:
    """It sets no limits and keeps no results, and takes as long whether or not programs come again."""
    sandbox = f"{shlex.join(DEFAULT_VIEW)} --ro-bind programs/$0 /program /program"
    judging = f"{sandbox} <questions/$0 | cmp -s - answers/$0"
    return shell(f"seq 0 {SUBMISSIONS - 1} | xargs -P{CORES} -n1 sh -c {shlex.quote(judging)}")


def judge(bench: Bench) -> None:
    """Each command fails unless every answer is right. The pool serves only a view that comes again."""
    write_contest(bench)
    batches = {
        f"judging {SUBMISSIONS:,} programs in one granted folder": batch(bench, 1, read="programs"),
        f"judging {SUBMISSIONS // 20} programs on 20 inputs each": batch(bench, 20),
        f"judging {SUBMISSIONS:,} programs, each in its own view": batch(bench, 1),
    }
    theirs, *times = bench.time(xargs(), *batches.values(), runs=1)
    for work, ours in zip(batches, times):
        bench.row(work, ours, theirs, "xargs, bwrap, cmp", faster=3)


if __name__ == "__main__":
    with harness.area("measure") as bench:
        for milliseconds, runs in [(10, 41), (100, 11), (1000, 3)]:
            spin(bench, milliseconds, runs)
        peak(bench, 4, 100)
        peak(bench, 32, 8)
        judge(bench)
