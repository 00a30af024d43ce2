"""Named sandboxes."""

from named.test_exec_as_run import *  # noqa: F401, F403
