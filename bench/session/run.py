"""Requests through the C API with ten secrets bound, beside bare pipes and beside Jansson alone."""

import json
import random
import string
from collections.abc import Callable
from typing import Any

import harness
from harness import Bench

SIZE = 2**20 - 100
SECRET = "known-secret-0123456789"


def measure(bench: Bench, value: Any, count: int, *prefix: str) -> list[float]:
    """The seconds for a session, for bare pipes and for parsing."""
    (bench.dir / "members").write_text(json.dumps({"ok": True, "value": value})[1:] + "\n")
    bench.user.own(bench.dir)
    program = bench.build / "bench/session/round-trip"
    return [float(time) for time in bench.output(*prefix, program, "members", str(count)).split()]


def fill(make: Callable[[], Any]) -> list[Any]:
    """As many items as fit into an answer."""
    items, size = [], 0
    while (size := size + len(json.dumps(item := make())) + 2) < SIZE:
        items.append(item)
    return items


def word(size: int) -> str:
    return "".join(random.choices(string.ascii_lowercase + " ", k=size))


def main() -> None:
    random.seed(1)
    small = {"label": word(30), "scores": [1, 22, 333]}
    large = {
        "one string": word(SIZE),
        "text with escapes": fill(lambda: f'{word(30)}\n"é{word(30)}'),
        "short strings": fill(lambda: word(8)),
        "integers": fill(lambda: random.randrange(10**9)),
        "reals": fill(lambda: random.expovariate(10 ** random.randrange(8))),
        "records": fill(lambda: {"name": word(20), "size": random.randrange(1000), "tags": [word(5)]}),
        "1 string in 100 a secret": fill(lambda: word(40) + SECRET * (random.random() < 0.01)),
    }
    with harness.area("session") as bench:
        for place, prefix in [("", ""), (", on one core", "taskset -c 0")]:
            ours, bare, _ = measure(bench, small, 2000, *prefix.split())
            bench.row(f"100-byte request and answer{place}", ours, bare, "bare pipes", within=1.5)
        for name, value in large.items():
            ours, _, parsing = measure(bench, value, 2)
            bench.row(f"1 MiB answer: {name}", ours, parsing, "Jansson alone", within=1.3)


if __name__ == "__main__":
    main()
