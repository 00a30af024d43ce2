"""Processor time and peak memory, in the record and against the limit."""

import statistics
from contextlib import closing

import pytest

from support.counters import require_counters
from support.named import Sandboxes

pytestmark = pytest.mark.both_users

RECORD = "--record=record.json"
BURN = """
import ctypes, os, signal, time

def burn(seconds):
    while time.process_time() < seconds:
        pass
    os._exit(0)

def burn_in_children(count, seconds):
    for _ in range(count):
        if os.fork() == 0:
            burn(seconds)
        try:
            os.wait()
        except ChildProcessError:
            pass
"""
IGNORE = "signal.signal(signal.SIGCHLD, signal.SIG_IGN)\n"
# A struct sigaction with the default handler, an empty mask and SA_NOCLDWAIT.
NO_ZOMBIES = "ctypes.CDLL(None).sigaction(signal.SIGCHLD, (ctypes.c_long * 19)(*[0] * 17, 2), None)\n"


def seconds_used(cloche):
    usage = cloche.record()["usage"]
    return (usage["user_ns"] + usage["system_ns"]) / 1e9


@pytest.mark.parametrize("limit", [[], ["--cpu-time=1m"], ["--memory=1G"]])
@pytest.mark.parametrize("setting", ["", IGNORE, NO_ZOMBIES], ids=["waited", "ignored", "no-zombies"])
def test_the_time_of_children_is_recorded_once(cloche, setting, limit):
    cloche.python(BURN + setting + "burn_in_children(2, 0.25)", RECORD, *limit)
    assert 0.4 < seconds_used(cloche) < 0.65


def test_children_that_nobody_waits_for_use_up_the_limit(cloche, profile):
    script = BURN + IGNORE + "burn_in_children(100, 0.03)"
    cloche.python(script, profile, "--cpu-time=300ms", RECORD, status=137)
    assert cloche.record()["outcome"]["limit"] == "cpu-time"
    assert seconds_used(cloche) >= 0.3


@pytest.mark.parametrize("limit", [[], ["--cpu-time=1m"]])
@pytest.mark.parametrize("setting", [IGNORE, NO_ZOMBIES], ids=["ignored", "no-zombies"])
def test_children_that_live_for_two_milliseconds_are_recorded(cloche, setting, limit):
    require_counters()
    cloche.python(BURN + setting + "burn_in_children(250, 0.002)", RECORD, *limit)
    # The count starts once the first of them have been noticed.
    assert 0.35 < seconds_used(cloche) < 1.2


def test_very_short_children_that_nobody_waits_for_use_up_the_limit(cloche, profile):
    require_counters()
    cloche.python(
        BURN + IGNORE + "burn_in_children(700, 0.001)", profile, "--cpu-time=500ms", RECORD, status=137
    )
    assert cloche.record()["outcome"]["limit"] == "cpu-time"


@pytest.mark.slow
def test_the_very_short_children_of_a_later_command_count_too(cloche):
    require_counters()
    with closing(Sandboxes(cloche)) as sandboxes:
        sandboxes.start("--cpu-time=1s")
        sandboxes.exec("--", "python3", "-c", BURN + IGNORE + "burn_in_children(50, 0.001)")
        later = BURN + IGNORE + "burn_in_children(1200, 0.001)"
        assert "--cpu-time" in sandboxes.exec("--", "python3", "-c", later, status=137).stderr


def test_a_launch_inside_a_worker_stays_within_that_workers_limit(cloche):
    inner = cloche.path, "run", "--profile=trusted", "--cpu-time=1m", "--", "python3", "-c", BURN + "burn(60)"
    cloche.run("--profile=trusted", "--cpu-time=300ms", "--", *inner, status=137)


@pytest.mark.parametrize("seconds_as_zombie", [0, 0.1])
def test_a_child_that_dies_with_its_parent_counts_once(cloche, seconds_as_zombie):
    script = f"""
if os.fork() == 0:
    os.setpgid(0, 0)
    if os.fork() == 0:
        while time.process_time() < 0.3:
            pass
        os.killpg(0, signal.SIGKILL)
    signal.pause()
os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)
time.sleep({seconds_as_zombie})
os.wait()
time.sleep(0.1)
"""
    cloche.python(BURN + script, "--cpu-time=500ms", RECORD)
    assert 0.3 < seconds_used(cloche) < 0.5


def test_a_run_that_ends_just_past_its_time_is_no_success(cloche, profile):
    for _ in range(3):
        cloche.python(BURN + "burn(0.1005)", profile, "--cpu-time=100ms", RECORD, status=137)
        assert cloche.record()["outcome"]["limit"] == "cpu-time"


@pytest.mark.parametrize(
    "options, variables",
    [([], 0), ([], 3), ([], 16), (["--secret=KEY=file:key"], 0), (["--secret-as-file=KEY=file:key"], 0)],
)
def test_the_peak_is_the_workers_own(cloche, profile, sanitized, options, variables):
    if sanitized:
        pytest.skip("the sanitizers' own memory is in the supervisor")
    cloche.write("key", "".join(f"{n:040x}\n" for n in range(2000)), 0o600)
    large = {f"LARGE_{n}": "x" * 120_000 for n in range(variables)}
    cloche.host("cc", "-xc", "-", "-static", "-o", "small", input="int main(void) { return 0; }")
    peaks = []
    for _ in range(3):
        cloche.run(profile, *options, RECORD, "./small", env=large)
        peaks.append(cloche.record()["usage"]["max_rss_bytes"])
    # A static program takes less than one megabyte, and the command more than one and a half. The kernel's
    # count is only approximate, so no single run decides.
    assert statistics.median(peaks) < 1400 << 10
