"""A batch of jobs in a test's folder, and what it leaves in `out`."""

import json
from pathlib import Path
from typing import Any

from support.cloche import Argument, Cloche
from support.processes import Result, Running, wait_until
from support.schemas import validate

Job = dict[str, Any]


def script(name: str, text: str, *arguments: str, **settings: Any) -> Job:
    return {"name": name, "program": "sh", "args": ["-c", text, "sh", *arguments], **settings}


def tallied(name: str, text: str = "", *arguments: str, **settings: Any) -> Job:
    """A job that notes each of its runs, for `Batch.runs`."""
    return script(name, f"echo {name} >>tally; {text}", *arguments, workspace=".", **settings)


def gated(name: str, **settings: Any) -> Job:
    """A job that runs until `Batch.open_gate`."""
    return tallied(name, f"until [ -e gate-{name} -o -e gate-all ]; do sleep 0.01; done", **settings)


class Batch:
    """`options` go to each of its runs."""

    def __init__(self, cloche: Cloche, *options: Argument) -> None:
        self.cloche = cloche
        self.out = cloche.dir / "out"
        self.command: list[Argument] = ["batch", "jobs.jsonl", "--out", "out", *options]

    def write(self, *jobs: Job) -> "Batch":
        self.cloche.write("jobs.jsonl", "".join(json.dumps(job) + "\n" for job in jobs))
        return self

    def run(self, *arguments: Argument, **options: Any) -> Result:
        return self.cloche(*self.command, *arguments, **options)

    def start(self, *arguments: Argument, **options: Any) -> Running:
        return self.cloche.start(*self.command, *arguments, **options)

    def refused(self, *arguments: Argument, **options: Any) -> str:
        """The message of a refusal that has left nothing behind."""
        message = self.cloche.refused(*self.command, *arguments, **options)
        assert not self.out.exists() and not self.runs()
        return message

    def results(self) -> dict[str, Any]:
        """By name. Each fits the schema, and no name stands twice."""
        lines = [
            validate("batch_result", json.loads(line)) for line in self._lines(self.out / "results.jsonl")
        ]
        by_name = {line["name"]: line for line in lines}
        assert len(by_name) == len(lines)
        return by_name

    def reasons(self) -> dict[str, str]:
        return {name: result["outcome"]["reason"] for name, result in self.results().items()}

    def await_results(self, count: int) -> None:
        wait_until(lambda: len(self._lines(self.out / "results.jsonl")) >= count, f"{count} jobs have ended")

    def log(self, name: str, stream: str = "stdout") -> str:
        return Path(self.out, self.results()[name]["logs"][stream]).read_text()

    def runs(self) -> list[str]:
        """The names of the tallied jobs, in the order of their starts."""
        return self._lines(self.cloche.dir / "tally")

    def await_runs(self, count: int) -> list[str]:
        wait_until(lambda: len(self.runs()) >= count, f"{count} jobs have started")
        return self.runs()

    def resume(self, *arguments: Argument, **options: Any) -> list[str]:
        """The tallied jobs that --resume has run."""
        before = len(self.runs())
        self.run("--resume", *arguments, **options)
        return sorted(self.runs()[before:])

    def open_gate(self, name: str = "all") -> None:
        self.cloche.write(f"gate-{name}")

    @staticmethod
    def _lines(path: Path) -> list[str]:
        return path.read_text().split("\n")[:-1] if path.exists() else []
