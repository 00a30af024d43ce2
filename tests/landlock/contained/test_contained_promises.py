"""The promises of SECURITY.md."""

from sandbox.test_promises import *  # noqa: F401, F403
