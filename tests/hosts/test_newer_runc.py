"""Podman with runc 1.4, which takes a limit of 0 processes for one."""

import pytest

from support import conda, engines
from support.stage import ORDINARY, scratch_folder

pytestmark = [pytest.mark.outside_ci, pytest.mark.xdist_group("podman")]


@pytest.fixture(scope="module")
def runc():
    with scratch_folder(ORDINARY) as folder:
        conda.install(folder / "runc", "runc>=1.4")
        yield folder / "runc/bin/runc"


@pytest.mark.both_users
def test_a_worker_has_many_processes(cloche, runc):
    with engines.podman(cloche.user, runtime=runc) as podman:
        assert podman("info", "--format={{.Host.OCIRuntime.Path}}") == f"{runc}\n"
        cloche.env.update(podman.env)
        script = "for number in $(seq 50); do (sleep 0.2; echo $number) & done | wc -l"
        assert cloche.sh(script, "--backend=podman").stdout == "50\n"
