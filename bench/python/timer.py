"""Prints the median seconds of each way to run a program from Python: timer.py BUBBLEWRAP_COMMAND..."""

import asyncio
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import cloche

ROUNDS, RUNS = 15, 20
LARGE = ["/usr/bin/head", "-c", "64M", "/dev/zero"]


def seconds(work: Callable[[], object], runs: int) -> float:
    start = time.perf_counter()
    for _ in range(runs):
        work()
    return (time.perf_counter() - start) / runs


def compare(works: list[Callable[[], object]], runs: int) -> None:
    rounds = [[seconds(work, runs) for work in works] for _ in range(ROUNDS)]
    print(*(statistics.median(times) for times in zip(*rounds)))


def bubblewrap(command: list[str]) -> object:
    return subprocess.run([*sys.argv[1:], *command], capture_output=True, check=True)


with cloche.Sandbox() as box, cloche.Pool() as pool, asyncio.Runner() as loop:
    compare(
        [
            lambda: bubblewrap(["/bin/true"]),
            lambda: box.exec(["/bin/true"], check=True),
            lambda: pool.run(["/bin/true"], check=True),
            lambda: cloche.run(["/bin/true"], check=True),
            lambda: loop.run(box.exec_async(["/bin/true"], check=True)),
        ],
        RUNS,
    )
    compare([lambda: bubblewrap(LARGE), lambda: cloche.run(LARGE, check=True)], 1)
