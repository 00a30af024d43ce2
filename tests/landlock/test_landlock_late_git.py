"""What the host does with git under a running worker."""

from backends.test_late_git import *  # noqa: F401, F403
from backends.test_late_removals import *  # noqa: F401, F403

# Here a rule holds for a name, so no worker can make what the host has removed.
del test_a_removal_is_found_where_the_kernel_watches_nothing  # noqa: F821
del test_the_worker_ends_if_the_host_removes_a_tracked_file  # noqa: F821
del test_no_file_is_put_in_the_way_of_a_git_that_is_at_work  # noqa: F821
del test_what_a_quicker_worker_has_made_is_set_aside  # noqa: F821
del test_nothing_is_left_in_a_workspace_that_the_host_removes_slowly  # noqa: F821

# Here a volume has no target outside {worker}.
del test_a_mask_that_names_a_volumes_target_is_checked_too  # noqa: F821
