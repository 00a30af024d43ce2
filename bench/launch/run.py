"""Launches beside bubblewrap's, and a worker's streams beside a plain pipe."""

import secrets
import statistics
from pathlib import Path

import harness
from bubblewrap import DEFAULT_VIEW
from harness import Bench, Command, shell

RUNS = 400
GIB = 2**30


def launches(bench: Bench) -> None:
    peer = Command([*DEFAULT_VIEW, "/bin/true"])
    plain = Command([bench.cloche, "run", "--", "/bin/true"])
    bench.compare("cloche run -- /bin/true", plain, peer, "bubblewrap", runs=RUNS, faster=2, memory=True)

    recorded = Command([bench.cloche, "run", "--record", "record.json", "--", "/bin/true"])
    bench.compare("the same with --record", recorded, peer, "bubblewrap", runs=RUNS)
    limited = Command([bench.cloche, "run", "--memory", "512M", "--pids", "64", "--", "/bin/true"])
    bench.compare("the same with --memory and --pids", limited, peer, "bubblewrap", runs=RUNS)
    trusted = Command([bench.cloche, "run", "--profile", "trusted", "--", "/bin/true"])
    bench.compare(
        "the same in the trusted profile", trusted, Command(["env", "-i", "true"]), "env -i", runs=RUNS
    )

    values = {f"TOKEN_{number}": secrets.token_urlsafe(24) for number in range(10)}
    with_secrets = Command(
        [bench.cloche, "run", *(f"--secret={name}" for name in values), "/bin/true"], values
    )
    bench.compare("a launch with 10 secrets", with_secrets, plain, "with none", runs=RUNS, within=1.1)


def library(bench: Bench) -> None:
    def median(way: str, heap_mib: int = 0, threads: int = 0) -> float:
        return float(bench.output(bench.build / "bench/launch/launch-host", way, str(heap_mib), str(threads)))

    def one_round() -> list[float]:
        peer = bench.time(Command([*DEFAULT_VIEW, "/bin/true"]), runs=RUNS)
        return [*peer, median("sandbox"), median("pool"), median("cold"), median("cold", 4096, 16)]

    rounds = [one_round() for _ in range(3)]
    peer, live, pooled, small, large = (float(statistics.median(times)) for times in zip(*rounds))
    bench.row("the library: a command in a live sandbox", live, peer, "bubblewrap", faster=6)
    bench.row("the library: a fresh sandbox from a pool", pooled, peer, "bubblewrap", faster=4)
    bench.row("the library, from a small host", small, peer, "bubblewrap")
    bench.row("the library, from 4 GiB and 16 threads", large, small, "a small host", within=1.05)


def write_text(path: Path) -> None:
    headers = b"".join(header.read_bytes() for header in sorted(Path("/usr/include/linux").glob("*.h")))
    with path.open("wb") as text:
        while text.tell() < GIB:
            text.write(headers)
        text.truncate(GIB)


def streams(bench: Bench) -> None:
    write_text(bench.dir / "text")
    run, token = f"{bench.cloche} run -C .", secrets.token_urlsafe(24)
    peer = shell("cat text | cat | cat")
    for work, options in ("1 GiB of output", ""), ("1 GiB of output, with a secret", "--secret TOKEN"):
        ours = shell(f"{run} {options} -- cat text | cat", TOKEN=token)
        bench.compare(work, ours, peer, "cat | cat", within=1.1, memory=True)
    bench.compare(
        "1 GiB of input from a pipe",
        shell(f"cat text | {run} -- wc -c"),
        shell("cat text | cat | wc -c"),
        "cat | cat",
    )


with harness.area("launch") as area:
    launches(area)
    library(area)
    streams(area)
