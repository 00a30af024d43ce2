"""What must be the same on every back end."""

from backends.test_conformance import *  # noqa: F401, F403
from backends.test_named_sandboxes import *  # noqa: F401, F403
from backends.test_network_grants import *  # noqa: F401, F403
