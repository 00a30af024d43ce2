from collections.abc import Iterator
from contextlib import closing

import pytest

from support.cloche import Cloche
from support.named import Sandboxes


@pytest.fixture
def sandboxes(cloche: Cloche) -> Iterator[Sandboxes]:
    with closing(Sandboxes(cloche)) as started:
        yield started
