"""Limits."""

from limits.test_limits import *  # noqa: F401, F403
