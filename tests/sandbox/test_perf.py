"""--allow-perf"""

import pytest

pytestmark = pytest.mark.needs("perf")

COUNT = "perf", "stat", "-x,", "-e", "task-clock,page-faults"


@pytest.fixture(autouse=True)
def host_allows_it(cloche):
    if cloche.host(*COUNT, "true", status=None).status:
        pytest.skip("this host forbids performance counters")


@pytest.mark.parametrize("backend", ["--backend=native", "--backend=bwrap"])
def test_perf_counts_only_on_request(cloche, backend):
    counted = cloche.run(backend, "--allow-perf", *COUNT, "true").stderr
    assert [float(line.split(",")[0]) > 0 for line in counted.splitlines()] == [True, True]
    assert cloche.run(backend, *COUNT, "true", status=None).status != 0


def test_it_enters_the_identity_only_if_given(cloche):
    assert "allow_perf" not in cloche.plan("true")["launch"]
    assert cloche.plan("--allow-perf", "true")["launch"]["allow_perf"] is True
