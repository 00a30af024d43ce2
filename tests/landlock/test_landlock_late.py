"""Secrets that the host adds under a running worker."""

from backends.test_late_costs import *  # noqa: F401, F403
from backends.test_late_links import *  # noqa: F401, F403
from backends.test_late_logins import *  # noqa: F401, F403
from backends.test_late_secrets import *  # noqa: F401, F403

# These need namespaces, and do not depend on the back end.
del test_a_new_file_is_masked_where_the_kernel_watches_nothing  # noqa: F821
del test_a_stage_ends_for_a_later_folder_that_lies_too_deep  # noqa: F821
del test_launches_leave_the_user_most_of_inotify  # noqa: F821

# These look into the caller, which Docker does not allow, and do not depend on the back end either.
del test_a_writable_folder_takes_no_watches  # noqa: F821
del test_what_is_moved_away_gives_its_watches_back  # noqa: F821

# Here a volume is a link, which follows the host's path.
del test_a_granted_file_does_not_show_its_later_secret_once_replaced  # noqa: F821
