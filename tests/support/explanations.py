"""What `cloche explain` says, and a launch that follows its advice."""

import json
from dataclasses import dataclass
from typing import Any

from support.cloche import Argument, Cloche
from support.processes import Result
from support.schemas import validate

KINDS = ("missing", "read-only", "masked", "host", "call", "credential")


@dataclass
class Explanation:
    launch: Any
    lines: list[str]
    """The report, with single spaces and without "cloche: "."""
    stderr: str


def explain(cloche: Cloche, *arguments: Argument, **options: Any) -> Explanation:
    result = cloche("explain", "--json", *arguments, **{"status": None, **options})
    said = [
        line.removeprefix("cloche: ") for line in result.stderr.splitlines() if line.startswith("cloche: ")
    ]
    lines = [" ".join(line.split(maxsplit=1)) for line in said if line.startswith(KINDS)]
    return Explanation(validate("launch", json.loads(result.stdout)), lines, result.stderr)


def follow(cloche: Cloche, explanation: Explanation, *arguments: Argument, **options: Any) -> Result:
    """The same command, with the launch file that was suggested."""
    path = cloche.write(cloche.home.parent / "advice/launch.json", json.dumps(explanation.launch))
    return cloche.run("--spec", path, *arguments, **options)
