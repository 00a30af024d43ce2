"""Which jobs run at the same time."""

import os

import pytest
from support.batches import gated, script, tallied

CPUS = sorted(os.sched_getaffinity(0))


def alone(name, **settings):
    """Fails if another such job runs meanwhile."""
    return tallied(name, "mkdir busy && sleep 0.05 && rmdir busy", **settings)


@pytest.mark.parametrize(
    "option, settings",
    [("-j1", {}), ("--memory-budget=100M", {"memory": "60M"}), ("-j4", {"cpus": str(CPUS[0])})],
    ids=["slots", "memory", "cpus"],
)
def test_jobs_that_do_not_fit_together_take_turns(batch, option, settings):
    batch.write(*(alone(name, **settings) for name in "abcd")).run("-j4", option)
    assert batch.runs() == list("abcd")


def test_the_default_is_one_job_for_each_usable_processor(cloche, batch):
    batch.write(*(alone(name) for name in "abc"))
    cloche.host("taskset", "-c", CPUS[0], cloche.path, *batch.command)


def test_a_small_job_overtakes_one_that_waits(batch):
    batch.write(gated("a", memory="60M"), tallied("b", memory="60M"), tallied("c", memory="40M"))
    running = batch.start("-j3", "--memory-budget=100M")
    assert sorted(batch.await_runs(2)) == ["a", "c"]
    batch.open_gate()
    running.wait()
    assert batch.runs()[2:] == ["b"]


def test_a_share_comes_back_however_a_job_ends(cloche, batch):
    share = {"memory": "100M", "cpus": str(CPUS[0])}
    cloche.mkdir("brief")
    batch.write(
        tallied("exits", "rmdir brief; false", **share),
        script("refused", "", workspace="brief", **share),
        {"name": "missing", "program": "no-such-program", **share},
        script("dies", "kill -KILL $$", **share),
        script("slow", "sleep 100", timeout="20ms", **share),
        tallied("last", **share),
    )
    batch.run("--memory-budget=100M", status=1)
    assert batch.runs() == ["exits", "last"] and len(batch.results()) == 6


def test_many_run_at_once_and_get_the_fixed_descriptor_limit(cloche, batch):
    count = 150
    os.mkfifo(cloche.dir / "gate")
    cloche.user.own(cloche.dir / "gate")
    gate = os.open(cloche.dir / "gate", os.O_RDWR)
    batch.write(*(tallied(str(i), "ulimit -Sn; read line <gate", read="gate") for i in range(count)))
    running = cloche.start_host("prlimit", "--nofile=100:", cloche.path, *batch.command, f"-j{count}")
    batch.await_runs(count)
    os.write(gate, b"\n" * count)
    running.wait()
    os.close(gate)
    assert {path.read_text() for path in batch.out.glob("logs/*.out")} == {cloche.sh("ulimit -Sn").stdout}


def test_more_jobs_at_once_than_descriptors_allow_are_refused(cloche, batch):
    batch.write(*[{"program": "true"}] * 50)
    refusal = cloche.host("prlimit", "--nofile=100", cloche.path, *batch.command, "-j50", status=125)
    assert "lower -j" in refusal.stderr and not batch.out.exists()
