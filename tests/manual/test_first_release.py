"""The examples in the manual of release 0.1.0 work on today's build, checked by that release's own test."""

import os
import subprocess
import sys

import pytest
from support import REPOSITORY
from support.stage import BUILD

RELEASE = "93f6f37"


@pytest.mark.outside_ci
def test_the_first_releases_examples_run(tmp_path):
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=REPOSITORY)
    subprocess.run(["tar", "-x"], input=archive, cwd=tmp_path, check=True)
    subprocess.run(
        [sys.executable, "-m", "pytest", "tests/manual/test_examples.py::test_the_examples_run"],
        cwd=tmp_path,
        env={"PATH": os.environ["PATH"], "CLOCHE_BUILD": str(BUILD.resolve())},
        check=True,
    )
