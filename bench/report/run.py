"""A report on many results, beside jq reading them."""

import json
import random

import harness
from harness import Bench, Command


def results(bench: Bench, folder: str, count: int, programs: int) -> str:
    """Copies of one real result, with other names and times."""
    (bench.dir / "jobs.jsonl").write_text('{"program": "true"}\n')
    bench.output(bench.cloche, "batch", "jobs.jsonl", "--out", folder)
    path = bench.dir / folder / "results.jsonl"
    result = json.loads(path.read_text())
    with path.open("w") as file:
        for number in range(count):
            result["name"] = f"program{number % programs}x-{number}"
            result["identity"] = f"cloche1-launch-{number % programs:064x}"
            result["usage"]["wall_ns"] = random.randrange(10**6, 10**7)
            print(json.dumps(result, separators=(",", ":")), file=file)
    return folder


with harness.area("report") as area:
    for count, programs, format in [(100, 10, "table"), (100_000, 20, "html"), (100_000, 100_000, "csv")]:
        folder = results(area, f"{count}-{programs}", count, programs)
        row = area.compare(
            f"{count:,} results of {programs:,} programs as {format}",
            Command([area.cloche, "report", folder, "--format", format]),
            Command(["jq", "empty", f"{folder}/results.jsonl"]),
            "jq",
            runs=3,
            faster=1,
            memory=True,
        )
        if row.peak_bytes and count > 100:
            area.row("its peak memory", row.peak_bytes / 2**20, 100, "the limit", unit="MiB", within=1)
