"""Kills at random moments, and many launches. CLOCHE_SOAK=1, as `./dev soak` sets it, makes them long."""

import os
import random
import signal
import time
from contextlib import suppress

import pytest

from support.endurance import LONG, each_kind_of_sandbox, needs_landlock
from support.processes import descendants, is_running, scan_proc, wait_until

SECRET = "open-sesame-4711"


@pytest.mark.both_users
@each_kind_of_sandbox
def test_any_one_process_is_killed_at_any_moment(cloche, options):
    chance = random.Random(" ".join(options))
    mark = f"{cloche.dir.parent.name}-marks-the-tree"
    script = f'setsid sh -c "sleep 300; : {mark}" & while :; do echo "$TOKEN"; mkdir -p "$HOME/a/b"; done'
    for _ in range(125 if LONG else 15):
        running = cloche.start("run", *options, "--secret=TOKEN", "sh", "-c", script, env={"TOKEN": SECRET})
        time.sleep(chance.random() ** 3 * 0.02)
        tree = [running.pid, *descendants(running.pid)]
        with suppress(ProcessLookupError):
            os.kill(chance.choice(tree[:3]), signal.SIGKILL)
        # If that was the keeper, the launch goes on without it.
        with suppress(ProcessLookupError):
            time.sleep(chance.random() * 0.005)
            running.signal(signal.SIGTERM)
        result = running.wait(status=None)
        assert SECRET not in result.stdout + result.stderr
        assert result.status != 125 or "cloche: " in result.stderr
        wait_until(
            lambda: not any(map(is_running, tree)) and not scan_proc("cmdline", mark), "the tree is gone"
        )
    cloche.run("--profile", "trusted", "true")
    assert list(cloche.tmp.iterdir()) == []


@pytest.mark.parametrize(
    "option",
    [
        pytest.param([], id="plain"),
        pytest.param(["allow-port", "9"], id="with a relay", marks=pytest.mark.slow),
        pytest.param(["backend", "landlock"], id="landlock", marks=[pytest.mark.slow, needs_landlock]),
    ],
)
def test_many_launches_from_many_threads_keep_memory_and_descriptors_flat(cloche, option, sanitized):
    launches = 400 if sanitized else (100_000 if LONG else 2000) // (4 if option else 1)
    report = cloche.host(cloche.build / "tests/c/launch/soak", launches, *option, seconds=3600).stdout
    descriptors, kibibytes = zip(*(map(int, line.split()) for line in report.splitlines()))
    print(f"{launches} launches: descriptors {descriptors}, KiB {kibibytes}")
    assert len(set(descriptors)) == 1
    assert sanitized or kibibytes[-1] < kibibytes[2] + 1024
    assert list(cloche.tmp.iterdir()) == []
