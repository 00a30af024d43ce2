"""Here every launch with a sandbox uses the landlock back end, unless it names another.

That back end has no namespaces. So a test of a guard aims only at files, processes and sockets that it made.
"""

import os

import pytest

from support.cloche import Cloche
from support.landlock import VERSION_VARIABLE, kernel_version

LAUNCHING = ("run", "start", "session", "batch")


@pytest.fixture(autouse=True)
def on_landlock(cloche: Cloche, monkeypatch: pytest.MonkeyPatch) -> None:
    if kernel_version() < 2:
        pytest.skip("this kernel has no Landlock")
    if VERSION_VARIABLE in os.environ:
        cloche.env[VERSION_VARIABLE] = os.environ[VERSION_VARIABLE]
    start_host = cloche.start_host

    def start(*command, **options):
        has_choice = any(str(word).startswith("--backend") for word in command)
        if cloche.path in command[:-1] and not has_choice:
            place = command.index(cloche.path) + 2
            if command[place - 1] in LAUNCHING:
                command = *command[:place], "--backend=landlock", *command[place:]
        return start_host(*command, **options)

    monkeypatch.setattr(cloche, "start_host", start)


@pytest.fixture
def backend() -> str:
    return "--backend=landlock"
