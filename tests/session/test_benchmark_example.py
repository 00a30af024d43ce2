"""The suite in examples/benchmark."""

import json
import shutil

from support import REPOSITORY
from support.schemas import validate


def test_both_programs_sort(cloche):
    shutil.copytree(REPOSITORY / "examples/benchmark", cloche.dir / "benchmark")
    cloche.user.own(cloche.dir)
    validate("suite", json.loads((cloche.dir / "benchmark/suite.json").read_text()))
    cloche("suite", "benchmark/suite.json", "--out", "out")

    (receipt,) = cloche.dir.glob("out/datasets/*/receipt.json")
    validate("receipt", json.loads(receipt.read_text()))
    first, second = (
        validate("attempt", json.loads(path.read_text()))
        for path in cloche.dir.glob("out/attempts/*/*/1/attempt.json")
    )
    assert first["metrics"] == second["metrics"] == {"correct": True, "in_place": 1}
    assert first["result_sha256"] == second["result_sha256"]
    assert first["implementation"]["identity"] != second["implementation"]["identity"]
