"""Launch files that the host removes under a running worker."""

from backends.test_late_launch_files import *  # noqa: F401, F403

# Here a rule holds for a name, so nothing comes back and no worker ends.
del test_a_file_that_goes_as_soon_as_it_is_read_cannot_be_made_anew  # noqa: F821
del test_a_removed_jobs_file_cannot_be_made_anew  # noqa: F821
del test_git_can_switch_a_launch_file_but_not_remove_it  # noqa: F821
