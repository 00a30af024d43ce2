import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from support.stage import User


@pytest.fixture
def shared_memory(user: User) -> Iterator[Path]:
    """A folder in a tmpfs of the host."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield user.own(Path(folder))


@pytest.fixture
def on_disk(user: User) -> Iterator[Path]:
    """A folder on a disk, which /tmp may not be."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        yield user.own(Path(folder))
