from collections.abc import Iterator
from pathlib import Path

import pytest

from support.cloche import Cloche
from support.named import Sandboxes


@pytest.fixture
def project(cloche: Cloche) -> Path:
    for name in "kept", "changed", "removed", "folder/inner/file", "folder/other":
        cloche.write(f"project/{name}", f"{name}\n")
    return cloche.dir / "project"


@pytest.fixture
def sandboxes(cloche: Cloche) -> Iterator[Sandboxes]:
    started = Sandboxes(cloche)
    yield started
    started.close()
