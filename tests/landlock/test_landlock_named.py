"""A named sandbox knows a worker at its socket, though here the worker has no namespace."""

from named.conftest import *  # noqa: F401, F403
from named.test_reach import (  # noqa: F401
    test_a_worker_that_sees_the_socket_is_turned_away,
    test_nothing_is_sent_to_a_socket_that_a_worker_has_made,
)
