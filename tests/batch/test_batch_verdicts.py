"""A job's `stdin`, `expect` and `metadata`, and --cores."""

import json
import os
from pathlib import Path
from typing import Any

import pytest
from support.batches import gated, script, tallied
from support.launches import HIDDEN, TOKEN
from support.schemas import validate
from support.suites import Suite, plain

ANSWER: dict[str, Any] = {"stdout": "answer"}


def verdicts(batch):
    return {name: result.get("verdict") for name, result in batch.results().items()}


def test_each_way_to_end_has_its_verdict(cloche, batch):
    cloche.write("answer", "42\n")
    cloche.write("question", "42\n")
    jobs: dict[str | None, list[tuple[str, Any]]] = {
        "accepted": [
            ("cat", {"stdin": "question"}),
            ("echo 42; exit 3", {"expect": {**ANSWER, "status": 3.0}}),
        ],
        "wrong_output": [
            ("echo 41", {}),
            ("printf 42", {}),
            ("echo 42; echo", {}),
            ("printf '42\\r\\n'", {}),
        ],
        "wrong_status": [("echo 42; exit 1", {}), ("true", {"expect": {"status": 1}})],
        "signaled": [("kill -SEGV $$", {})],
        "timeout": [("sleep 60", {"timeout": "50ms"})],
        "limit": [("yes", {"output_limit": "1K"}), ("echo 42; echo more", {"log_limit": 3})],
        None: [("", {"program": "./missing"})],
    }
    named = {f"{word}-{i}": (word, *job) for word, some in jobs.items() for i, job in enumerate(some)}
    batch.write(
        *({**script(name, text), "expect": ANSWER, **more} for name, (_, text, more) in named.items())
    )
    summary = batch.run(status=1).stderr
    assert verdicts(batch) == {name: word for name, (word, *_) in named.items()}
    assert f"2 of {len(named)} jobs succeeded" in summary and "wrong output" in summary


def test_an_answer_from_a_windows_editor_is_the_same_answer(cloche, batch):
    cloche.write("answer", b"\xef\xbb\xbfa\r\nb\r\n")
    batch.write(
        script("lf", "echo a; echo b", expect=ANSWER), script("same", "cat", stdin="answer", expect=ANSWER)
    )
    batch.run()


def test_resume_keeps_a_verdict_until_its_terms_change(cloche, batch):
    def write(status=0, metadata=1):
        batch.write(
            tallied("right", "cat", stdin="question", expect={"stdout": "right", "status": status}),
            tallied("wrong", "echo 1", expect=ANSWER, metadata=metadata),
        )

    for name in ("answer", "question", "right"):
        cloche.write(name, "2\n")
    write()
    batch.run(status=1)
    assert batch.resume(status=1) == []
    summary = "cloche: 1 of 2 jobs succeeded (1 earlier), 1 failed; the results are in out/results.jsonl\n"
    assert batch.run("--resume", status=1).stderr == summary
    write(metadata=2)
    assert batch.resume(status=1) == ["wrong"]
    cloche.write("answer", "1\n")
    assert batch.resume() == ["wrong"]
    cloche.write("question", "3\n")
    assert batch.resume(status=1) == ["right"]
    write(status=1, metadata=2)
    assert batch.resume(status=1) == ["right"]
    assert verdicts(batch) == {"right": "wrong_status", "wrong": "accepted"}


def test_a_cancelled_job_has_no_verdict(batch):
    running = batch.write(gated("slow", expect={"status": 0})).start()
    batch.await_runs(1)
    running.process.terminate()
    running.wait(status=1)
    assert verdicts(batch) == {"slow": None}


@pytest.mark.parametrize("count", [2, 20])
@pytest.mark.parametrize("grant", [{"workspace": "."}, {"read": "answers"}, {"read": "answers/1"}])
def test_no_job_sees_any_answer(cloche, batch, count, grant):
    cloche.mkdir("answers")
    answers = [cloche.write(f"answers/{i}", "the answer\n") for i in range(count)]
    judged = [script(path.name, "echo the answer", expect={"stdout": str(path)}) for path in answers]
    batch.write(
        script("cheat", f"echo x >{answers[1]}; cat {cloche.dir}/answers/*; true", **grant), *judged
    ).run()
    assert batch.log("cheat") == "" and answers[1].read_text() == "the answer\n"


def test_metadata_is_kept_redacted_and_outside_the_identity(cloche, batch):
    metadata = {"rate": 0.1, "user": [TOKEN, None, {TOKEN: True}], "pin": 31415926535}
    batch.write(script("with", "true", metadata=metadata), script("without", "true"))
    batch.run("--secret=S", "--secret=PIN", env={"S": TOKEN, "PIN": "31415926535"})
    results = batch.results()
    assert results["with"]["metadata"] == {"rate": 0.1, "user": [HIDDEN, None, {HIDDEN: True}], "pin": HIDDEN}
    assert results["with"]["identity"] == results["without"]["identity"]
    text = (batch.out / "results.jsonl").read_text()
    assert '"rate":0.1,' in text and text.count('"cloche_version"') == 2


def test_a_report_reads_what_a_batch_writes(cloche, batch):
    cloche.write("answer", "42\n")
    metadata = {"dataset": "small", "implementation": "ada"}
    batch.write(*(script(word, f"echo {word}", expect=ANSWER, metadata=metadata) for word in ("41", "42")))
    batch.run(status=1)
    right = batch.results()["42"]
    (case,) = validate("report", json.loads(cloche("report", "out", "--format=json").stdout))["cases"]
    (row,) = case["rows"]
    measures = {measure["measure"]: measure for measure in row["measures"]}
    assert (case["case"], row["name"]) == ("small", "ada")
    assert measures["verdict"]["counts"] == {"accepted": 1, "wrong_output": 1}
    assert measures["memory"]["median"] == right["usage"]["peak_memory_bytes"]

    host = right["host"]
    cloche.write("other/results.jsonl", json.dumps({**right, "host": {**host, "processor": "Other"}}) + "\n")
    assert f'"Other, {host["kernel"]}"' in cloche("report", "out", "other").stdout


@pytest.mark.parametrize(
    "settings",
    [
        {"expect": "answer"},
        {"expect": {"output": "jobs.jsonl"}},
        {"expect": {"status": 256}},
        {"expect": {"status": 0.5}},
        {"expect": {"stdout": "missing"}},
        {"expect": {"stdout": "."}},
        {"stdin": "missing"},
    ],
)
def test_bad_terms_are_refused_before_any_job_runs(batch, settings):
    batch.write(tallied("first"), {**tallied("first"), "name": "second", **settings})
    assert f"jobs.jsonl:2: {next(iter(settings))}: " in batch.refused()


def core_of(cpu):
    return Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read_text()


def test_cores_are_each_jobs_own_and_resume_ignores_which(batch):
    count = len({core_of(cpu) for cpu in os.sched_getaffinity(0)})
    jobs = [gated(str(i)) for i in range(count + 1)]
    for job in jobs:
        job["args"][1] = "grep Cpus_allowed_list /proc/self/status | cut -f2; " + job["args"][1]
    running = batch.write(*jobs).start("--cores=1", f"-j{count + 1}")
    first = batch.await_runs(count)
    batch.open_gate()
    running.wait()
    results = batch.results()
    assert len({core_of(int(batch.log(name))) for name in first}) == len(first) == count
    assert all(result["cpus"] == batch.log(name).strip() for name, result in results.items())
    assert batch.resume("--cores=1", "-j1") == []


def test_cores_that_cannot_be_given_are_refused(batch):
    assert "--cores" in batch.write(tallied("a")).refused("--cores=100000")
    assert "--cores" in batch.write(tallied("a", cpus="0")).refused("--cores=1")


def test_a_suites_attempts_get_cores_and_input_too(cloche):
    counts = plain('{ nproc; cat; } | xargs >"$1/out"', stdin="{dataset}/question")
    suite = Suite(cloche, "--cores=1").write(implementations={"counts": counts})
    assert [result["metrics"]["out"] for result in suite.run("--repeat=2", "-j2").values()] == ["1 1"] * 2
    assert suite.run("--repeat=2", "--resume") == {}
