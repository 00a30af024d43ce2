"""Batches beside xargs with bubblewrap, and how they grow with the number of jobs."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import harness
from bubblewrap import DEFAULT_VIEW
from harness import Bench, Command, shell
from support.processes import descendants, scan_proc, wait_until

CORES = len(os.sched_getaffinity(0))
SECONDS = "30"  # long enough for all of a crowd to start


def batch(
    bench: Bench, count: int, *options: str, out: str = "$(mktemp -dp .)", **settings: object
) -> Command:
    jobs = bench.dir / f"jobs-{count}-{'-'.join(settings)}.jsonl"
    lines = (json.dumps({"name": f"job{i}", "program": "/bin/true", **settings}) for i in range(count))
    jobs.write_text("\n".join(lines))
    words = shlex.join([str(bench.cloche), "batch", str(jobs), *options])
    return shell(f'exec {words} --out "{out}" 2>/dev/null', TOKEN="a-token-for-the-benchmark")


def xargs(count: int) -> Command:
    return shell(f"seq {count} | xargs -P{CORES} -n1 {shlex.join(DEFAULT_VIEW)} /bin/true")


def throughput(bench: Bench, count: int = 5000) -> None:
    plain = batch(bench, count)
    secret = batch(bench, count, "--secret=TOKEN", env={"TOKEN": "{secret}"})
    limited = batch(bench, count, memory="256M")
    resumed = batch(bench, count, "--resume", out="resumed")
    ours, with_secret, with_limit, nothing_left, theirs = bench.time(
        plain, secret, limited, resumed, xargs(count), runs=1
    )
    bench.row(f"{count:,} jobs, with records and logs", ours, theirs, "xargs, bubblewrap", faster=4)
    bench.row("the same with a secret", with_secret, theirs, "xargs, bubblewrap")
    bench.row("the same with a memory limit", with_limit, theirs, "xargs, bubblewrap")
    bench.row("--resume with nothing left to do", nothing_left, ours, "the first run")


def growth(bench: Bench, count: int = 10000) -> None:
    def once(jobs: int) -> tuple[float, int]:
        timed = ["/usr/bin/time", "-o/dev/stdout", "-f%e %M", *batch(bench, jobs).arguments]
        seconds, kibibytes = bench.output(*timed).split()
        return float(seconds), int(kibibytes) * 1024

    (few, _), (many, peak) = once(count), once(10 * count)
    bench.row(f"{10 * count:,} jobs", many, few, f"{count:,} jobs", within=12, peak_bytes=peak)


def available_kibibytes() -> int:
    return int(Path("/proc/meminfo").read_text().partition("MemAvailable:")[2].split()[0])


def cost_of_each(bench: Bench, command: Command, count: int) -> float:
    """In KiB, of the whole machine's memory, so that namespaces and page tables count too."""

    def all_sleep() -> bool:
        return len({*scan_proc("comm", "sleep\n")} & {*descendants(process.pid)}) == count

    before = available_kibibytes()
    with subprocess.Popen(command.arguments, cwd=bench.dir, **bench.user.switch) as process:
        wait_until(all_sleep, "all workers are alive at once")
        used = before - available_kibibytes()
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command.arguments)
    return used / count


def crowd(bench: Bench, count: int = 1000) -> None:
    ours = batch(bench, count, f"-j{count}", program="sleep", args=[SECONDS])
    theirs = shell(f"seq {count} | xargs -P{count} -I@ {shlex.join(DEFAULT_VIEW)} sleep {SECONDS}")
    costs = cost_of_each(bench, ours, count), cost_of_each(bench, theirs, count)
    bench.row(f"memory for each of {count:,} live workers", *costs, "xargs, bubblewrap", unit="KiB")


if __name__ == "__main__":
    with harness.area("batch") as bench:
        throughput(bench)
        crowd(bench)
        growth(bench)
