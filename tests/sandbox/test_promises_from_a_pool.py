"""The promises of SECURITY.md again, for a worker whose sandbox is a copy of a pool's template."""

import pytest

from sandbox.test_promises import *  # noqa: F401, F403

pytestmark = [pytest.mark.both_users, pytest.mark.slow]  # type: ignore[assignment]


@pytest.fixture(autouse=True)
def from_a_pool(cloche, monkeypatch):
    start_host = cloche.start_host

    def start(*command, **options):
        always_cold = any(str(word).endswith(("trusted", "--tty")) for word in command)
        if command[:2] == (cloche.path, "run") and not always_cold:
            command = cloche.build / "tests/c/launch/through-library", "pool", *command[2:]
        return start_host(*command, **options)

    monkeypatch.setattr(cloche, "start_host", start)
