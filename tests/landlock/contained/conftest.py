"""Other folders' tests again, on the landlock back end. Some aim at the system's files or name other hosts,
and so they run only in the container of test_landlock_in_docker.py, which has neither."""

import os
import re
from pathlib import Path

import pytest

from named.conftest import *  # noqa: F401, F403
from network.conftest import *  # noqa: F401, F403
from support.landlock import CONTAINED_VARIABLE

collect_ignore_glob = [] if CONTAINED_VARIABLE in os.environ else ["*"]

LEFT_OUT = {
    "it asks for namespaces, for the launch or for its own set-up": [
        "bwrap|docker|podman",
        "the_view_is_the_native_one",
        "test_limits_hold",
        r"no_privilege_can_be_made.*unshare",
        "every_directory_in_memory",
        "covers_the_mounts_below",
        "roots_files_stay_unreadable",
        "resolv_conf_is_followed",
        "a_databases_client",
        "directories_in_memory|size_in_memory|refuses_the_process_above_the_limit",
        "only_allowed_names_are_looked_up_outside",
    ],
    "it expects other names to be hidden, or the ids of a namespace": [
        "one_private_root",
        "a_privileged_port_opens",
        "a_session_has_its_descriptors",
        "root_picks_the_identity",
        r"holds_no_privilege\[user",
    ],
    "it writes to /tmp, or starts Cloche from a shell and so gets the notice": [
        "leaves_in_the_background_goes_on|files_in_memory_count_as_memory",
        "reopen_its_streams_by_name|lead_to_one_place|a_reader_that_leaves|after_the_reader_has_left",
    ],
    "the container lacks IPv6, Java's settings or root's right to read other users' variables": [
        r"granted_address_connects\[\[",
        "hosts_loopback_only",
        "java|maven",
        r"no_value_reaches_another_process\[user",
    ],
}


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    pattern = "|".join(name for names in LEFT_OUT.values() for name in names)
    here = Path(__file__).parent
    items[:] = [item for item in items if not (item.path.parent == here and re.search(pattern, item.name))]
