"""`cloche report`. Where a test needs exact figures, it writes them into copies of a real result."""

import csv
import io
import json
import math
import random
import statistics
from html.parser import HTMLParser

import pytest
from support import REPOSITORY
from support.schemas import validate

STORED = REPOSITORY / "tests/batch/first_release"
RECORD = json.loads((STORED / "results.jsonl").read_text().splitlines()[0])
FORMATS = ["table", "csv", "json", "markdown", "html"]


def job(name, wall_ns=1000, **fields):
    usage = {**RECORD["usage"], "wall_ns": wall_ns}
    return {**RECORD, "name": name, "identity": name.rstrip("0123456789"), "usage": usage, **fields}


def jobs(name, times):
    return [job(f"{name}-{number}", time) for number, time in enumerate(times)]


def attempt(implementation, wall_ns=1000, execute_ns=10, plain=False, **fields):
    launch = {"protocol": "none"} if plain else {}
    return {
        "version": 1,
        "name": "any",
        "suite": {"implementation": implementation, "dataset": "numbers"},
        "status": "succeeded",
        "metrics": {},
        "parameters": {},
        "dataset": {"data_sha256": "a" * 64},
        "phase_times_ns": {"execute": execute_ns},
        "implementation": job(implementation, wall_ns, launch=launch, cloche_version="0.2.0"),
        **fields,
    }


def store(cloche, results, folder="out"):
    cloche.write(
        f"{folder}/results.jsonl",
        "".join(json.dumps(result, separators=(",", ":")) + "\n" for result in results),
    )
    return folder


def cases(cloche, *arguments):
    return validate("report", json.loads(cloche("report", "--format=json", *arguments).stdout))["cases"]


def rows(cloche, *arguments):
    """The only case, by row and measure."""
    (case,) = cases(cloche, *arguments)
    return {row["name"]: {each["measure"]: each for each in row["measures"]} for row in case["rows"]}


def test_a_real_batch(cloche):
    lines: list[object] = [{"name": f"quick-{number}", "program": "true"} for number in range(6)]
    lines += [{"name": "broken", "program": "false"}, {"name": "absent", "program": "no-such-program"}]
    lines += [{"name": "slow", "program": "sleep", "args": ["9"], "timeout": "10ms"}]
    cloche("batch", "-", "--out", "out", input="\n".join(map(json.dumps, lines)), status=1)
    found = rows(cloche, "out")
    assert {name: row["verdict"]["counts"] for name, row in found.items()} == {
        "absent": {"launch_failed": 1},
        "broken": {"failed": 1},
        "quick": {"succeeded": 6},
        "slow": {"timeout": 1},
    }
    results = map(json.loads, (cloche.dir / "out/results.jsonl").read_text().splitlines())
    times = sorted(result["usage"]["wall_ns"] for result in results if result["name"].startswith("quick"))
    time = found["quick"]["time"]
    assert (time["low"], time["median"], time["high"]) == (times[0], statistics.median(times), times[-1])
    assert list(found["broken"]) == ["verdict"]


def test_real_attempts(cloche):
    def role(name, *command):
        launch = {"protocol": "none", "program": command[0], "args": command[1:]}
        return f"--{name}={cloche.write(f'{name}/launch.json', json.dumps(launch))}"

    cloche("dataset", role("materializer", "touch", "{dataset}/x"), "--out=data")
    roles = role("implementation", "true"), role("evaluator", "echo", '{"a": {"b": 0.5}, "right": true}')
    for folder in "c-1", "c-2":
        cloche("attempt", *roles, "--dataset=data", "--out", folder)
    row = rows(cloche, "c-1", "c-2/")["c"]
    assert (row["metrics.a.b"]["median"], row["metrics.right"]["counts"]) == (0.5, {"true": 2})
    assert row["time"]["runs"] == 2
    assert "execute" not in row


def test_what_the_first_release_stored(cloche):
    cloche.write("out/results.jsonl", (STORED / "results.jsonl").read_bytes())
    row = rows(cloche, "out")["network"]
    assert (row["time"]["median"], row["largest_process"]["median"]) == (4975495, 1675264)
    assert "memory" not in row


def test_the_table(cloche):
    store(cloche, jobs("c", range(1000000, 1060000, 10000)) + jobs("python", range(2050000, 2110000, 10000)))
    assert (
        "time of the whole run       median  95% interval           ratio  95% interval\n"
        "  c                        1.02 ms  1.00 ms to 1.05 ms  baseline\n"
        "  python                   2.08 ms  2.05 ms to 2.10 ms     2.02x  1.97x to 2.08x\n"
    ) in cloche("report", "out", "--baseline=c").stdout


@pytest.mark.slow
def test_medians_and_intervals_agree_with_scipy(cloche):
    """The interval is the narrowest pair of values that a sign test accepts as bounds."""
    from scipy.stats import binomtest, scoreatpercentile

    chance = random.Random(1)
    samples = {
        f"n{size}x": chance.sample(range(1, 10**9), size) for size in [*range(1, 60), 100, 1001, 3000]
    }
    found = rows(cloche, store(cloche, [each for name in samples for each in jobs(name, samples[name])]))
    for name, times in samples.items():
        times.sort()
        size = len(times)
        rank = sum(binomtest(below, size, alternative="less").pvalue <= 0.025 for below in range(size // 2))
        time = found[name if size > 1 else f"{name}-0"]["time"]
        assert time["median"] == scoreatpercentile(times, 50)
        assert [time["low"], time["high"]] == ([times[rank - 1], times[-rank]] if rank else [None, None])


@pytest.mark.parametrize("size", [6, 25])
def test_the_intervals_hold_the_truth_95_times_in_100(cloche, size):
    chance, trials = random.Random(size), 400
    results = [
        attempt(name, round(median * chance.lognormvariate(0, spread)), parameters={"trial": trial})
        for trial in range(trials)
        for name, median, spread in [("base", 10**6, 0.1), ("other", 3 * 10**6, 0.3)]
        for _ in range(size)
    ]
    for result in results:
        result["implementation"] = {key: result["implementation"][key] for key in ["identity", "usage"]}
    times = [
        case["rows"][1]["measures"][1] for case in cases(cloche, store(cloche, results), "--baseline=base")
    ]
    assert len(times) == trials
    assert 0.93 < statistics.mean(time["low"] < 3 * 10**6 < time["high"] for time in times) < 0.99
    assert 0.93 < statistics.mean(time["ratio_low"] < 3 < time["ratio_high"] for time in times) < 0.995


def test_a_phase_is_never_compared_with_a_whole_run(cloche):
    old = attempt("old", 700)
    del old["implementation"]["cloche_version"]
    store(cloche, [attempt("c", 100, 150, plain=True), attempt("python", 900, 50), old])
    found = rows(cloche, "out", "--baseline=c")
    assert found["python"]["time"]["ratio"] == 9
    assert (found["python"]["execute"]["median"], found["python"]["execute"]["ratio"]) == (50, None)
    assert "execute" not in found["c"] and "execute" not in found["old"]


def test_bad_runs_and_warm_ups_enter_no_figure(cloche):
    warm_up = attempt("c", 9000)
    warm_up["suite"]["warmup"] = True
    row = rows(cloche, store(cloche, [attempt("c", 500), attempt("c", 1, status="failed"), warm_up]))["c"]
    assert (row["verdict"]["counts"], row["time"]["median"]) == ({"succeeded": 1, "failed": 1}, 500)


def test_metadata_names_a_jobs_row_and_case(cloche):
    metadata = {"implementation": "ada", "dataset": "first"}
    results = [
        job("a", 7, metadata=metadata, verdict="accepted"),
        job("b", 1, metadata=metadata, verdict="wrong_output"),
    ]
    row = rows(cloche, store(cloche, results))["ada"]
    assert (row["verdict"]["counts"], row["time"]["median"]) == ({"accepted": 1, "wrong_output": 1}, 7)
    assert cases(cloche, "out")[0]["case"] == "first"


def test_only_like_runs_are_pooled(cloche):
    changed = attempt("c")
    changed["implementation_identity"] = "another"
    store(cloche, [attempt("c"), attempt("rust")], "before")
    store(cloche, [changed, attempt("rust", 1001)], "after")
    found = rows(cloche, "before", "after")
    assert {name: row["time"]["runs"] for name, row in found.items()} == {
        "c (after)": 1,
        "c (before)": 1,
        "rust": 2,
    }
    store(
        cloche, [attempt("c", dataset={"data_sha256": "b" * 64}), attempt("c", parameters={"n": 2})], "after"
    )
    labels = [case["case"] for case in cases(cloche, "before", "after")]
    assert labels == ["numbers (data aaaaaaaa)", "numbers (data bbbbbbbb)", 'numbers {"n": 2}']


def test_notes(cloche):
    def notes(results):
        return " ".join(cases(cloche, store(cloche, results))[0]["notes"])

    steady = jobs("steady", [100, 101, 102, 103, 900])
    assert notes(steady) == ""
    assert notes(steady + jobs("shaky", [100, 120, 140, 160])).startswith("Noisy: shaky.")
    here, there = ({"kernel": "Linux 6.1", "processor": name} for name in ["Here", "There"])
    assert notes([job("a", host=here), job("b", host=here)]) == ""
    assert '"Here, Linux 6.1" and "There, Linux 6.1"' in notes([job("a", host=here), job("b", host=there)])
    assert "different hosts" in cloche("report", "out").stdout
    assert "evaluators" in notes([attempt(name, evaluator={"identity": name}) for name in "ab"])


def test_metrics_of_any_size_and_sign(cloche):
    values = {"zero": 0, "minus": -2.5, "huge": 1.7e308, "tiny": 5e-324, "list": [1], "none": None}
    store(cloche, [attempt(name, metrics=values) for name in "ab" * 6])
    row = rows(cloche, "out", "--baseline=a")["b"]
    assert [row[f"metrics.{name}"]["ratio"] for name in ["zero", "minus", "huge", "tiny"]] == [
        None,
        None,
        1,
        1,
    ]
    assert math.isclose(row["metrics.huge"]["median"], 1.7e308)
    for format in FORMATS:
        text = cloche("report", "out", "--baseline=a", "--format", format).stdout
        assert "nan" not in text and "inf" not in text


HOSTILE = (
    '=1+1,"<script>x()</script> & \x1b[2J\n| *a* [b](c) `d` www.example.org https://example.org a@example.org'
)
SPELLED = HOSTILE.replace("\x1b", "\\x1b").replace("\n", "\\x0a")


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture
def hostile(cloche):
    result = attempt(
        HOSTILE, metrics={HOSTILE: HOSTILE}, suite={"implementation": HOSTILE, "dataset": HOSTILE}
    )
    store(cloche, [result])
    return lambda format: cloche("report", "out", "--format", format).stdout


def test_names_stay_text(hostile):
    assert hostile("table").count(SPELLED) >= 4 and "\x1b" not in hostile("table")
    cells = list(csv.reader(io.StringIO(hostile("csv"))))
    assert cells[-1][:4] == [f"'{SPELLED}", f"'{SPELLED}", f"metrics.{SPELLED}", f"'{SPELLED}"]
    assert {len(line) for line in cells} == {12}
    assert json.loads(hostile("json"))["cases"][0]["rows"][0]["name"] == HOSTILE
    page = Page(hostile("html"))
    assert SPELLED in page.texts and f"metric {SPELLED}" in page.texts
    assert "svg" in page.tags and not {"script", "link", "img"} & page.tags
    assert not {"src", "href"} & page.attributes


@pytest.mark.needs("cmark-gfm")
def test_names_stay_text_in_markdown(cloche, hostile):
    page = Page(cloche.host("cmark-gfm", "--unsafe", "-e", "table", input=hostile("markdown")).stdout)
    assert page.tags == {"p", "h2", "table", "thead", "tbody", "tr", "th", "td"}
    assert SPELLED in page.texts


def test_people_get_the_first_rows_and_programs_all(cloche):
    store(
        cloche,
        [job(f"job{number}x", verdict="accepted" if number % 4 else "wrong_output") for number in range(80)],
    )
    table = cloche("report", "out").stdout
    assert table.startswith("80 runs: 20 wrong_output, 60 accepted.")
    assert "job49x" in table and "job50x" not in table and "first 50 of 80 rows" in table
    assert len(rows(cloche, "out")) == 80


def test_files_as_people_save_them_and_as_a_kill_leaves_them(cloche):
    line = json.dumps(job("a"))
    cloche.write("out/results.jsonl", f"\ufeff{line}\r\n\r\n{line}\r\n{line[:99]}")
    assert cloche("report", "out").stdout.startswith("2 runs: 2 succeeded.")
    assert "not yet whole" in cloche("report", "out").stdout


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ("", ["out"], "no results"),
        ("GOOD", [], "takes the --out folders"),
        ("GOOD", ["missing"], "cannot read the results in missing"),
        ("GOOD", ["."], "neither results.jsonl nor attempt.json"),
        ("GOOD", ["out", "./out/"], "named twice"),
        ("GOOD", ["out", "--format=pdf"], "--format: expected"),
        ("GOOD", ["out", "--baseline=pyton"], "one is called python"),
        ("GOOD{private\nGOOD", ["out"], "out/results.jsonl:2"),
        ('GOOD{"private": 1}', ["out"], "out/results.jsonl:2: this is not a result"),
    ],
)
def test_refusals(cloche, content, arguments, message):
    cloche.write("out/results.jsonl", content.replace("GOOD", json.dumps(job("python")) + "\n"))
    refusal = cloche.refused("report", *arguments)
    assert message in refusal and "private" not in refusal


def test_the_limit_on_metrics(cloche):
    store(cloche, [attempt("a", metrics={str(number): 1 for number in range(1001)})])
    assert "limit of 1,000" in cloche.refused("report", "out")
