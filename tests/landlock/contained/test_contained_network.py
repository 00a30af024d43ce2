"""Network grants."""

from network.test_inject import *  # noqa: F401, F403
from network.test_last_bytes import *  # noqa: F401, F403
from network.test_names import *  # noqa: F401, F403
from network.test_publish import *  # noqa: F401, F403
