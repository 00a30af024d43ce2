"""Writes random numbers, one a line, and the right answer where only the evaluator sees it."""

import json
import os
import random
from pathlib import Path

requests = open(int(os.environ["CLOCHE_PROTOCOL_READ_FD"]), encoding="utf-8")
answers = open(int(os.environ["CLOCHE_PROTOCOL_WRITE_FD"]), "w", encoding="utf-8")

for request in map(json.loads, requests):
    answer = {"id": request["id"], "ok": True}
    if request["method"] == "hello":
        answer["protocol"] = 1
    elif request["method"] == "materialize":
        parameters = {"count": 1000, "seed": 1, **request["parameters"]}
        numbers = random.Random(parameters["seed"]).choices(range(10**9), k=parameters["count"])
        folder = Path(request["output_dir"])
        (folder / "numbers.txt").write_text("".join(f"{number}\n" for number in numbers))
        (folder / "private").mkdir()
        (folder / "private/sorted.txt").write_text("".join(f"{number}\n" for number in sorted(numbers)))
    print(json.dumps(answer), file=answers, flush=True)
