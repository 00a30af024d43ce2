"""Lines that differ are planned on several threads before any job starts."""

import json
import os

import pytest


def write_jobs(cloche, jobs):
    lines = ({"program": "true", "env": {"NUMBER": str(number)}, **job} for number, job in enumerate(jobs))
    cloche.write("jobs", "\n".join(map(json.dumps, lines)))


@pytest.mark.parametrize("line", [1, 20, 32, 33, 70])
def test_the_first_bad_line_is_reported(cloche, line):
    refused, unreadable = {"workspace": "missing"}, {"no_such_key": 1}
    write_jobs(cloche, [*[{}] * (line - 1), refused, refused, {}, unreadable])
    result = cloche("batch", "jobs", "--out=out", status=125)
    assert f"jobs:{line}: cannot use " in result.stderr
    assert not list(cloche.dir.glob("out/logs/*"))


def test_every_thread_accepts_all_of_the_callers_processors(cloche):
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))))
    write_jobs(cloche, [*[{"cpus": cpus}] * 200, {"workspace": "missing"}])
    assert "jobs:201: cannot use " in cloche("batch", "jobs", "--out=out", status=125).stderr
