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
