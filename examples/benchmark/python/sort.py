"""Sorts the numbers. Reading them belongs to `prepare`, so that `execute` is timed without it."""

import json
import os
from pathlib import Path

requests = open(int(os.environ["CLOCHE_PROTOCOL_READ_FD"]), encoding="utf-8")
answers = open(int(os.environ["CLOCHE_PROTOCOL_WRITE_FD"]), "w", encoding="utf-8")
numbers: list[int] = []

for request in map(json.loads, requests):
    answer = {"id": request["id"], "ok": True}
    if request["method"] == "hello":
        answer["protocol"] = 1
    elif request["method"] == "prepare":
        numbers = [int(line) for line in Path(request["dataset_dir"], "numbers.txt").read_text().split()]
    elif request["method"] == "execute":
        numbers.sort()
        Path(request["result_dir"], "sorted.txt").write_text("".join(f"{number}\n" for number in numbers))
    print(json.dumps(answer), file=answers, flush=True)
