import pytest
from support.batches import Batch


@pytest.fixture
def batch(cloche):
    return Batch(cloche)
