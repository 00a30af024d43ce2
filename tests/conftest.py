"""Fixtures for the black-box tests. CLOCHE_BUILD names the build folder.

`cloche` runs as an ordinary user, unless the test is marked `both_users` or `as_root`.
"""

import os
import re
import signal
from collections.abc import Iterator
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")

from support.cloche import Cloche  # noqa: E402
from support.processes import decode  # noqa: E402
from support.stage import ORDINARY, ROOT, User, scratch_folder, staged_build  # noqa: E402
from support.tiers import SANITIZED  # noqa: E402

pytest_plugins = ["support.tiers"]

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=HealthCheck.all())
settings.load_profile("seeded")


def pytest_configure() -> None:
    """Children would inherit what the caller ignores or blocks, as under nohup. They inherit no handler."""
    for number in signal.valid_signals():
        # Python itself ignores these two, and `subprocess` restores them.
        if signal.getsignal(number) == signal.SIG_IGN and number not in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if metafunc.definition.get_closest_marker("as_root"):
        metafunc.parametrize("user", ["root"], indirect=True)
    elif metafunc.definition.get_closest_marker("both_users"):
        metafunc.parametrize("user", ["root", "user"], indirect=True)


@pytest.fixture
def user(request: pytest.FixtureRequest) -> User:
    if getattr(request, "param", "user") == "user":
        return ORDINARY
    if os.getuid() != 0:
        pytest.skip("the tests are not run as root")
    return ROOT


@pytest.fixture(scope="session")
def build() -> Iterator[Path]:
    """The built programs, where every user can run them."""
    with staged_build() as stage:
        yield stage


@pytest.fixture(scope="session")
def sanitized() -> bool:
    """Whether the programs are the dynamic ones with ASan and UBSan."""
    return SANITIZED


@pytest.fixture(autouse=True)
def no_sanitizer_report(build: Path, sanitized: bool) -> Iterator[None]:
    """Fails the test during which any of Cloche's processes reported; see support/sanitizer_hooks.c."""
    if not sanitized:
        yield
        return
    path = build / "sanitizer.log"
    path.unlink(missing_ok=True)
    with path.open("w+b") as log:
        path.chmod(0o666)
        log.truncate(1024 * 1024)
        yield
        reports = decode(log.read()[8:].rstrip(b"\0"))
    if re.search("ERROR: |runtime error: ", reports):
        pytest.fail(reports, pytrace=False)


@pytest.fixture
def cloche(build: Path, user: User) -> Iterator[Cloche]:
    with scratch_folder(user) as scratch:
        runner = Cloche(build, user, scratch)
        yield runner
        runner.close()


@pytest.fixture(params=["governed", "trusted"])
def profile(request: pytest.FixtureRequest) -> str:
    """A `--profile` option, for what must hold with and without a sandbox."""
    return f"--profile={request.param}"
