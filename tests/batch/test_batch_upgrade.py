"""--resume in a directory that release 0.1.0 wrote.

`first_release/` holds the results and the key that its `cloche batch jobs.jsonl --out out --secret
TOKEN=file:data/token` left for these jobs and files.
"""

import json
from pathlib import Path

import pytest
from support.batches import Job

STORED = Path(__file__).parent / "first_release"
FILES = {
    "job.sh": '#!/bin/sh\necho "$JOB" >>tally\n',
    "settings.env": "LC_TIME=POSIX\nTZ=UTC\nHOST=db\nURL=http://${HOST}/\nSALT=q7Zk2LmX9vB4nRt8Wc1YhD6s\n",
    "data/other.env": "API_KEY=made-up-key-4711\n",
    "data/rows.csv": "a,b\n",
    "data/private.csv": "c,d\n",
    "z.py": "pass\n",
    "data/token": "made-up-token-4711\n",
    "data/web/.env": "PASSWORD=made-up-password\n",
    "data/.envrc": "export PASSWORD=made-up-password\n",
}
JOBS: dict[str, Job] = {
    "plain": {},
    "argument": {"args": ["--rows=data/rows.csv"]},
    "env-file": {"env_file": "settings.env"},
    "secret-env-file": {"env_file": "data/other.env"},
    "tree": {"input": "data", "mask": "data/priv*"},
    "locale": {"override": {"LANG": "POSIX"}},
    "protocol": {"protocol": "none"},
    "network": {"allow_host": "example.org"},
    "limits": {"timeout": "1m", "file_size": "1M", "profile": "strict", "write": "."},
    "trusted": {"profile": "trusted"},
    "late-script": {"args": ["-O", "z.py"]},
}
SECRET = "--secret=TOKEN=file:data/token"


def jobs():
    common = {"program": "./job.sh", "workspace": "."}
    return [{"name": name, **common, "env": {"JOB": name}, **settings} for name, settings in JOBS.items()]


@pytest.fixture
def finished(cloche, batch):
    for name, text in FILES.items():
        cloche.write(name, text, 0o755 if name == "job.sh" else 0o644)
    cloche.write("out/results.jsonl", (STORED / "results.jsonl").read_text(), 0o600)
    cloche.write("out/.key", (STORED / "key").read_bytes(), 0o600)
    return batch.write(*jobs())


def test_nothing_runs_again(finished):
    stored = [json.loads(line) for line in (STORED / "results.jsonl").read_text().splitlines()]
    assert finished.resume(SECRET) == []
    assert list(finished.results().values()) == stored and len(stored) == len(JOBS)


def test_a_changed_file_still_runs_its_jobs_again(cloche, finished):
    cloche.write("data/rows.csv", "changed\n")
    cloche.write("z.py", "changed\n")
    assert finished.resume(SECRET) == ["argument", "late-script", "tree"]
    assert finished.resume(SECRET) == []


def test_a_chosen_locale_is_a_change(finished):
    assert finished.resume(SECRET, "-e", "LC_ALL=C.UTF-8") == sorted(JOBS)


def test_a_later_result_is_not_taken_for_one_of_that_release(finished):
    finished.write({**jobs()[0], "name": "later"})
    assert finished.resume(SECRET, "-e", "LANG=C") == ["plain"]
    assert finished.resume(SECRET) == ["plain"]


@pytest.fixture
def run_as_first_release(batch):
    """In its locale, that release's results differ from today's only by the fields that they lack.

    It hashed the jobs' files in the order of their results, which today holds only for one job at a time.
    """

    def run(*jobs):
        batch.write(*jobs).run("-eLANG=C", "-j1", status=None)
        results = batch.results().values()
        for result in results:
            del result["cloche_version"]
            result.pop("outputs", None)
        (batch.out / "results.jsonl").write_text("".join(json.dumps(result) + "\n" for result in results))

    return run


@pytest.mark.parametrize("start", [["sh", "append"], ["./append"]], ids=["later argument", "first argument"])
def test_jobs_that_appended_to_one_file_stay_finished(cloche, batch, run_as_first_release, start):
    cloche.write("append", '#!/bin/sh\necho "$2" >>tally; cat "$2" >>"$1"; test -s "$2"\n', 0o755)
    names = list("abcdefghij")
    for name in names:
        cloche.write(name, "" if name == "j" else f"{name}\n")
    run_as_first_release(
        *({"name": n, "program": start[0], "args": [*start[1:], "rows", n], "workspace": "."} for n in names)
    )
    cloche.write("j", "j\n")
    assert batch.resume() == ["j"]
    assert batch.resume() == []
    cloche.write("c", "changed\n")
    assert batch.resume() == ["c"]
    cloche.write("rows", "edited\n")
    assert batch.resume() == names


@pytest.mark.parametrize("grown", ["script", "data"])
def test_a_file_that_only_the_user_appended_to_is_a_change(cloche, batch, run_as_first_release, grown):
    files = {"script": "echo $2 >>tally\n", "data": "a\n"}
    for name, text in files.items():
        cloche.write(name, text)
    run_as_first_release(
        *(
            {"name": name, "program": "sh", "args": ["script", "data", name], "workspace": "."}
            for name in "ab"
        )
    )
    assert batch.resume() == []
    cloche.write(grown, files[grown] + "# more\n")
    assert batch.resume() == ["a", "b"]
