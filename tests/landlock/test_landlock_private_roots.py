"""Where later launches put their private directories."""

from backends.test_private_roots import *  # noqa: F401, F403

# This needs namespaces, and does not depend on the back end.
del test_a_root_among_the_systems_files_is_out_of_reach  # noqa: F821
