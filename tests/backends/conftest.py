"""`backend` runs a test on each back end, with `cloche` set up to reach that engine and no other."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache

import pytest

from support import engines
from support.cloche import Cloche
from support.engines import Engine
from support.stage import User

CONTAINERS = [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in ("docker", "podman")]


@pytest.fixture(scope="session")
def start_engine(sanitized: bool) -> Iterator[Callable[[str, User], Engine]]:
    """Starts each when it is first asked for."""
    with ExitStack() as running:
        docker = cache(lambda: running.enter_context(engines.docker()))
        podman = cache(lambda user: running.enter_context(engines.podman(user)))

        def start(name: str, user: User) -> Engine:
            if sanitized:
                pytest.skip("the sanitizers' supervisor is dynamic, and a container has no loader for it")
            if reason := engines.missing(name):
                pytest.skip(reason)
            return docker() if name == "docker" else podman(user)

        yield start


def connect(cloche: Cloche, engine: Engine) -> Engine:
    cloche.env.update(engine.env)
    return engine


@pytest.fixture(params=CONTAINERS)
def engine(request: pytest.FixtureRequest, cloche: Cloche, start_engine) -> Engine:
    return connect(cloche, start_engine(request.param, cloche.user))


@pytest.fixture(params=[pytest.param("native"), pytest.param("bwrap"), *CONTAINERS])
def backend(request: pytest.FixtureRequest, cloche: Cloche, start_engine) -> str:
    """The option that chooses it."""
    if request.param in ("docker", "podman"):
        connect(cloche, start_engine(request.param, cloche.user))
    return f"--backend={request.param}"
