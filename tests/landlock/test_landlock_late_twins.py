"""The other names that the host gives a masked file under a running worker."""

from backends.test_late_twins import *  # noqa: F401, F403

# These need namespaces.
del test_a_later_bind_mount_shows_nothing_that_is_masked  # noqa: F821
del test_a_later_hard_link_is_masked_in_a_stage  # noqa: F821
del test_a_link_is_found_where_the_kernel_watches_nothing  # noqa: F821

# It takes long, and the lookout is the same on every back end.
del test_a_long_search_holds_off_no_other_cover  # noqa: F821
