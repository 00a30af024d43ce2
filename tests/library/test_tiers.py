"""The rules by which ./dev chooses tests and judges skips."""

import os
import re
import signal
import subprocess
import sys

import pytest

from support import REPOSITORY

SAMPLES = """
import pytest, signal, subprocess
from support import engines

def test_plain(): pass
@pytest.mark.needs("sh")
def test_needs(): pass
@pytest.mark.slow
def test_slow(): pass
@pytest.mark.xdist_group("podman")
def test_engine(): pass
@pytest.mark.outside_ci
@pytest.mark.needs("sh")
def test_outside(): pass
@pytest.mark.needs("no-such-program")
def test_lacking(): pass
def test_odd_skip(): pytest.skip("not today")
def test_expected_skip(): pytest.skip("this host offers no keyrings")
def test_unmarked_engine(): engines.missing("docker")
def test_signals():
    masks = subprocess.check_output(["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"]).split()[1::2]
    # glibc keeps signals 32 and 33 to itself.
    assert [int(mask, 16) & ~(3 << 31) for mask in masks] == [0, 0]
"""


@pytest.fixture
def outcomes(tmp_path):
    (tmp_path / "test_samples.py").write_text(SAMPLES)
    env = {**os.environ, "PYTHONPATH": str(REPOSITORY / "tests")}

    def run(*options, **popen):
        command = [sys.executable, "-m", "pytest", "-v", "-p", "conftest", *options]
        output = subprocess.run(
            command, cwd=tmp_path, env=env, capture_output=True, text=True, **popen
        ).stdout
        return dict(re.findall(r"^test_samples.py::test_(\w+) (\w+)", output, re.MULTILINE))

    return run


def test_only_an_expected_skip_passes_a_check(outcomes):
    assert outcomes("--strict-skips", "-k", "skip or lacking") == {
        "lacking": "ERROR",
        "odd_skip": "FAILED",
        "expected_skip": "SKIPPED",
    }


def test_a_test_that_needs_more_is_not_plain(outcomes):
    assert set(outcomes("--tier=check")) == {"needs", "slow", "engine", "lacking"}


def test_the_plain_tests_start_no_engine_and_inherit_no_signal_settings(outcomes):
    def awkward():
        for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())

    assert outcomes("--tier=plain", preexec_fn=awkward) == {
        "plain": "PASSED",
        "odd_skip": "SKIPPED",
        "expected_skip": "SKIPPED",
        "unmarked_engine": "FAILED",
        "signals": "PASSED",
    }
