"""What the host does with git under a running worker."""

from backends.test_late_git import *  # noqa: F401, F403
