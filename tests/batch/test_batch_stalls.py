"""Hashing and Slurm's commands hold up neither other jobs nor a cancellation."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest
from support.batches import script, tallied
from support.processes import is_running, scan_proc, wait_until

ENDLESS = 2**40  # bytes of a sparse file, which take many minutes to hash


def await_hashing(running, name):
    def is_open():
        with suppress(OSError):
            return any(fd.readlink().name == name for fd in Path(f"/proc/{running.pid}/fd").iterdir())

    wait_until(is_open, f"{name} is being hashed")


@pytest.mark.parametrize(
    "job",
    [
        script("big", "", "huge", workspace="."),
        script("big", "", input="huge"),
        script("big", "", input="tree"),
    ],
    ids=["argument", "input", "tree"],
)
def test_others_run_while_one_job_is_hashed(cloche, batch, job):
    huge = cloche.write("tree/huge")
    os.truncate(huge, ENDLESS)
    (cloche.dir / "huge").symlink_to("tree/huge")
    running = batch.write(job, script("chatty", "seq 100000"), tallied("next")).start("-j2")
    batch.await_results(2)
    running.signal(signal.SIGINT)
    running.wait(1)
    assert batch.reasons() == {"chatty": "exited", "next": "exited", "big": "cancelled"}


def test_others_run_while_an_output_is_hashed(cloche, batch):
    maker = script("big", f'truncate -s {ENDLESS} "$1"', "huge", workspace=".")
    waiter = script("waiter", "until [ -e gate ]; do sleep 0.01; done; seq 100000", workspace=".")
    running = batch.write(maker, waiter).start("-j2")
    await_hashing(running, "huge")
    cloche.write("gate")
    batch.await_results(1)
    running.signal(signal.SIGINT)
    running.wait(None)
    assert "fingerprint" in batch.results()["waiter"] and "fingerprint" not in batch.results()["big"]


def test_cancelling_while_it_resumes_retires_nothing(cloche, batch):
    data = cloche.write("data")
    batch.write(tallied("a", "", "data")).run()
    os.truncate(data, ENDLESS)
    running = batch.start("--resume")
    await_hashing(running, "data")
    running.signal(signal.SIGINT)
    running.wait(1)
    os.truncate(data, 0)
    assert batch.resume() == []


def test_a_silent_controller_does_not_delay_cancelling(cloche, batch):
    commands = {
        "scontrol": "echo; echo MaxArraySize = 10",
        "sbatch": "echo 7",
        "squeue": f"cd {cloche.dir}; touch asked; exec tail -f {cloche.dir}/asked",
        "scancel": f"touch {cloche.dir}/cancelled",
    }
    for name, text in commands.items():
        cloche.write(f"bin/{name}", f"#!/bin/sh\n{text}\n", 0o755)
    running = batch.write(tallied("a")).start(
        "--engine=slurm", env={"PATH": f"{cloche.dir}/bin:/usr/bin:/bin"}
    )
    (query,) = wait_until(lambda: scan_proc("cmdline", f"-f\0{cloche.dir}/asked"), "squeue hangs")
    running.signal(signal.SIGINT)
    wait_until((cloche.dir / "cancelled").exists, "scancel has run")
    running.signal(signal.SIGINT)
    running.wait(1)
    assert not is_running(query)
