"""The conformance tests again, with a program that uses cloche.h in place of `cloche run` and `session`."""

import pytest

from backends import test_conformance as conformance
from backends.test_conformance import *  # noqa: F401, F403


@pytest.fixture(autouse=True)
def through_library(cloche, monkeypatch):
    start_host = cloche.start_host

    def start(*command, **options):
        if command[0] == cloche.path and command[1] in ("run", "session"):
            command = cloche.build / "tests/c/launch/through-library", *command[1:]
        return start_host(*command, **options)

    monkeypatch.setattr(cloche, "start_host", start)


@pytest.fixture(params=["native", "bwrap"])
def backend(request):
    return f"--backend={request.param}"


def test_the_library_starts_and_ends_a_container(cloche, engine):
    """Containers are slow, and the library differs from the command only in how the keeper starts."""
    backend = f"--backend={engine.name}"
    conformance.test_streams_and_secret_files(cloche, backend)
    conformance.test_signals_reach_the_worker(cloche, backend)
    conformance.test_nothing_outlives_a_killed_caller(cloche, backend)


def test_these_tests_do_not_run_the_command(cloche):
    running = cloche.start("run", "sh", "-c", "echo ready; read line")
    running.expect("ready")
    with open(f"/proc/{running.pid}/maps") as maps:
        assert "libcloche.so" in maps.read()
    running.wait(input="\n")
