"""The search for secrets at a launch's end holds up no other job."""

import signal
from contextlib import suppress
from pathlib import Path

from support.batches import Batch, script
from support.processes import wait_until

# Each name is searched by itself, which takes minutes.
MAKE = """
import os
open("searched", "wb").write(b"x" * 2**24)
for number in range(20000):
    os.link("searched", f"searched{number}")
"""


def test_others_run_while_a_stage_is_searched(cloche, project):
    gate = cloche.mkdir("gate")
    batch = Batch(cloche, "-j2", "--secret=KEY").write(
        script("big", 'python3 -c "$1"', MAKE, workspace=str(project), stage="try"),
        script("waiter", "until [ -e open ]; do sleep 0.01; done; seq 100000", workspace=str(gate)),
    )
    running = batch.start(env={"KEY": "made-up-secret-value"})

    def is_searching():
        with suppress(OSError):
            return any("searched" in fd.readlink().name for fd in Path(f"/proc/{running.pid}/fd").iterdir())

    wait_until(is_searching, "the stage is being searched")
    cloche.write(gate / "open")
    batch.await_results(1)
    assert batch.reasons() == {"waiter": "exited"}
    running.signal(signal.SIGKILL)
    running.wait(None)
