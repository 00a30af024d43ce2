"""The walk-through in docs/benchmarking.md, run as it is written."""

import json
import re
import shutil

from support import REPOSITORY
from support.schemas import validate


def test_walk_through(cloche):
    shutil.copytree(REPOSITORY / "examples/benchmark", cloche.dir / "examples/benchmark")
    cloche.user.own(cloche.dir)
    commands = re.findall(r"```sh\n(.*?)```", (REPOSITORY / "docs/benchmarking.md").read_text(), re.DOTALL)
    cloche.host("sh", "-ec", "".join(commands), env={"PATH": f"{cloche.build}:/usr/bin:/bin"})

    runs = cloche.dir / "examples/benchmark/runs"
    validate("receipt", json.loads((runs / "numbers/receipt.json").read_text()))
    c, python = (
        validate("attempt", json.loads((runs / n / "attempt.json").read_text())) for n in ["c", "python"]
    )
    assert c["metrics"] == python["metrics"] == {"correct": True, "in_place": 1}
    assert c["result_sha256"] == python["result_sha256"]
    assert c["implementation"]["identity"] != python["implementation"]["identity"]
