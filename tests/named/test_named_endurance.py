"""Idleness, many commands and kills at random moments. CLOCHE_SOAK=1 makes them long."""

import os
import random
import re
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest

from support.counters import require_counters
from support.endurance import LONG, each_kind_of_sandbox, needs_landlock
from support.launches import TOKEN
from support.named import await_end
from support.processes import descendants, scan_proc, wait_until

SECRET = {"env": {"TOKEN": TOKEN}}


def total(processes, entry, key):
    texts = [Path(f"/proc/{pid}/{entry}").read_text() for pid in processes]
    return sum(
        int(number) for text in texts for number in re.findall(rf"^{key}:\s+(\d+)", text, re.MULTILINE)
    )


def await_rest(processes):
    def rests():
        before = total(processes, "status", r"\w+_ctxt_switches")
        time.sleep(1.2)
        return total(processes, "status", r"\w+_ctxt_switches") == before

    wait_until(rests, "nothing wakes", seconds=10)


def test_nothing_wakes_beside_servers_that_sleep(sandboxes):
    sandboxes.start()
    sandboxes.exec("--detach", "sleep", "600")
    sandboxes.sh("sleep 600 &")
    await_rest(sandboxes.processes())


@pytest.mark.slow
@pytest.mark.parametrize(
    "growth",
    ["exec 3<>gate; read go <&3; head -c 100M /dev/zero > /tmp/big", 'exec python3 -c "$1"'],
    ids=["in a new child", "in one system call"],
)
def test_limits_need_no_timer_while_all_sleep_and_hold_when_one_wakes(cloche, sandboxes, growth):
    require_counters()
    os.mkfifo(gate := cloche.dir / "gate")
    cloche.user.own(gate)
    allocate = "import os, time; open('gate').read(); file = open('/tmp/big', 'w')"
    allocate += "; os.posix_fallocate(file.fileno(), 0, 100 << 20); time.sleep(600)"
    limits = "--memory=64M", "--cpu-time=1h", f"--cpus={min(os.sched_getaffinity(0))}"
    sandboxes.start("-C", ".", "--write", gate, *limits)
    sandboxes.exec("--detach", "--", "sh", "-c", f"{growth}; sleep 600", "sh", allocate)
    processes = sandboxes.processes()
    await_rest(processes)
    with open(os.open(gate, os.O_WRONLY | os.O_NONBLOCK), "w") as opened:
        opened.write("go\n")
    await_end(processes)


@pytest.mark.as_root
@pytest.mark.parametrize("options", [[], ["--memory=1G", "--idle=1h"]], ids=["plain", "limited"])
def test_an_idle_sandbox_never_wakes_and_is_small(sandboxes, options, sanitized):
    sandboxes.start("--secret=TOKEN", *options, **SECRET)
    sandboxes.exec("--detach", "seq", "100000")
    sandboxes.await_log("100000")
    processes = sandboxes.processes()
    await_rest(processes)
    kibibytes = total(processes, "smaps_rollup", "Pss")
    print(f"idle, with a full log: {kibibytes} KiB")
    assert sanitized or kibibytes < 2048


@pytest.mark.as_root
@pytest.mark.parametrize(
    "options",
    [
        pytest.param([], id="plain"),
        pytest.param(
            ["-C.", "--stage=work", "--allow-port=9"], id="staged, with a relay", marks=pytest.mark.slow
        ),
        pytest.param(["--backend=landlock"], id="landlock", marks=[pytest.mark.slow, needs_landlock]),
    ],
)
def test_many_commands_keep_memory_and_descriptors_flat(cloche, sandboxes, options, sanitized):
    sandboxes.start("--secret=TOKEN", "--log-limit=64", *options, **SECRET)
    rounds = 10 if not LONG else 500 if options else 2500
    commands = ["true"] * 3 + [
        "--tty true",
        "--detach echo a",
        "--record r.json true",
        "missing",
        "-eA=b env",
    ]
    commands += ["--log-limit 1 printenv TOKEN", "sh -c '(echo a; echo b) &'"]
    script = "; ".join(f"{cloche.path} exec dev {command}" for command in commands)

    def count_descriptors():
        return sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in processes)

    sandboxes.exec("true")
    processes = sandboxes.processes()
    descriptors, kibibytes = 0, []
    for _ in range(4):
        cloche.host("sh", "-c", f"for i in $(seq {rounds}); do {script}; done > /dev/null 2>&1", seconds=3600)
        # The sandbox opens a few only after its start. One that a command leaks would add `rounds`.
        descriptors = descriptors or count_descriptors()
        wait_until(lambda: count_descriptors() < descriptors + rounds, "all descriptors are closed")
        kibibytes.append(total(processes, "status", "RssAnon"))
    count = sandboxes.listed()["dev"]["commands"]
    print(f"{count} commands: {descriptors} descriptors, KiB {kibibytes}")
    assert count == 1 + 4 * rounds * len(commands)
    assert sanitized or kibibytes[-1] < kibibytes[0] + 256


@pytest.mark.both_users
@each_kind_of_sandbox
def test_the_client_the_keeper_or_the_supervisor_is_killed_at_any_moment(cloche, sandboxes, options):
    chance = random.Random(" ".join(options))
    mark = f"{cloche.dir.parent.name}-marks-the-tree"
    script = f'setsid sh -c "sleep 300; : {mark}" & while :; do echo "$TOKEN"; mkdir -p "$HOME/a/b"; done'
    for _ in range(125 if LONG else 8):
        sandboxes.start("--secret=TOKEN", "--grace=100ms", *options, **SECRET)
        processes = sandboxes.processes()
        client = sandboxes.begin(script, *chance.choice([[], ["--tty"], ["--record=record.json"]]))
        time.sleep(chance.random() ** 3 * 0.02)
        victim = chance.choice([client.pid, processes[0], chance.choice(processes[1:])])
        processes += descendants(processes[0])
        with suppress(ProcessLookupError):
            os.kill(victim, signal.SIGKILL)
        if victim == client.pid:
            client.process.wait()
            wait_until(lambda: not scan_proc("cmdline", mark), "the command's tree is gone")
            sandboxes.exec("true")
        cloche("stop", "dev", status=0 if victim == client.pid else None)
        result = client.wait(status=None)
        assert TOKEN not in result.stdout + result.stderr
        assert result.status != 125 or "cloche: " in result.stderr
        await_end(processes)
        wait_until(lambda: not scan_proc("cmdline", mark), "the tree is gone")
        assert (sandboxes.listed(), sandboxes.sockets()) == ({}, [])
    cloche.run("--profile", "trusted", "true")
    assert list(cloche.tmp.iterdir()) == []
