"""Suites of shell scripts."""

import json

from support.cloche import Cloche
from support.schemas import validate


def plain(script, **launch):
    """$0 is the dataset and $1 the result."""
    return {"protocol": "none", "program": "sh", "args": ["-c", script, "{dataset}", "{result}"], **launch}


NUMBERS = {"materializer": plain('echo 1 >"$0/question"; mkdir "$0/private"; echo 2 >"$0/private/answer"')}
COPY = plain('cp "$0/question" "$1/out"')
PRINT = plain('printf \'{"out": "%s", "answer": %s}\' "$(cat "$1/out")" "$(cat "$0/private/answer")"')


class Suite:
    def __init__(self, cloche: Cloche, *options: str) -> None:
        self.cloche, self.options, self.out = cloche, options, cloche.dir / "out"

    def write(self, **content):
        whole = {
            "datasets": {"numbers": NUMBERS},
            "implementations": {"copy": COPY},
            "evaluator": PRINT,
            **content,
        }
        self.cloche.write("suite.json", json.dumps(whole))
        return self

    def command(self, *options):
        return "suite", "suite.json", "--out=out", *self.options, *options

    def results(self):
        """By name, in the order of finishing."""
        path = self.out / "results.jsonl"
        return {
            result["name"]: validate("suite_result", result)
            for result in map(json.loads, path.read_text().splitlines() if path.exists() else [])
        }

    def run(self, *options, **settings):
        """The results that are new."""
        before = self.results()
        self.cloche(*self.command(*options), **settings)
        return {name: result for name, result in self.results().items() if result != before.get(name)}
