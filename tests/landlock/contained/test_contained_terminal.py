"""Terminals."""

from terminal.test_terminal import *  # noqa: F401, F403
