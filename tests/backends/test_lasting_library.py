"""The C tests of lasting sandboxes and pools again, as each user and on each back end."""

import pytest

pytestmark = pytest.mark.slow


@pytest.mark.both_users
def test_lasting_sandboxes(cloche, backend):
    cloche.host(cloche.build / "tests/c/launch/test-sandbox", *backend[2:].split("="), seconds=120)


def test_lasting_sandboxes_in_the_trusted_profile(cloche):
    cloche.host(cloche.build / "tests/c/launch/test-sandbox", "profile", "trusted", seconds=120)


def test_pools(cloche):
    cloche.host(cloche.build / "tests/c/launch/test-pool", seconds=120)


def test_a_pool_notices_a_new_mount(cloche):
    program = cloche.build / "tests/c/launch/test-pool"
    cloche.host("unshare", "--user", "--map-root-user", "--mount", program, "mounts")
