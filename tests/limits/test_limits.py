"""Limits bind the whole tree, and the record says how."""

import os
from pathlib import Path

import pytest

pytestmark = pytest.mark.both_users
in_each_kind_of_profile = pytest.mark.parametrize("profile", ["governed", "trusted"])

RECORD = ["--record", "record.json"]
HOLD = "import time; held = bytearray(b'x') * ({} << 20); time.sleep(300)"


def mechanism(cloche, name):
    return {control["name"]: control["mechanism"] for control in cloche.record()["controls"]}[name]


def assert_ended_by(cloche, result, name):
    outcome = cloche.record()["outcome"]
    assert (outcome["reason"], outcome["limit"]) == ("limit", name)
    assert f"--{name}" in result.stderr
    assert mechanism(cloche, name) in ("cgroup", "rlimit", "sampled")


@in_each_kind_of_profile
def test_memory_is_summed_over_the_tree(cloche, profile):
    script = f'for i in 1 2 3 4; do setsid python3 -c "{HOLD.format(40)}" & done; sleep 300'
    result = cloche.sh(script, "--profile", profile, "--memory", "100M", *RECORD, status=137)
    assert_ended_by(cloche, result, "memory")


def test_files_in_memory_count_as_memory(cloche):
    script = "head -c 200M /dev/zero > /tmp/big; sleep 300"
    assert_ended_by(cloche, cloche.sh(script, "--memory", "64M", *RECORD, status=137), "memory")


def test_pages_that_forks_share_count_once(cloche):
    script = """
import os, time
held = bytearray(b"x") * (60 << 20)
for _ in range(6):
    if os.fork() == 0:
        time.sleep(0.3)
        os._exit(0)
for _ in range(6):
    os.wait()
"""
    cloche.python(script, "--memory", "150M", *RECORD)
    assert cloche.record()["outcome"]["reason"] == "exited"


@pytest.mark.needs("node", "java")
def test_node_and_java_run_in_half_a_gigabyte(cloche):
    cloche.write(
        "Hello.java", 'class Hello { public static void main(String[] a) { System.out.println("hi"); } }'
    )
    for command in ["node", "-e", "console.log('hi')"], ["java", "Hello.java"]:
        assert cloche.run("-C", ".", "--memory", "512M", *command).stdout == "hi\n"


FORK_UNTIL_REFUSED = """
import os, time
count = 1
try:
    while count < 100:
        if os.fork() == 0:
            time.sleep(300)
        count += 1
    time.sleep(300)
except BlockingIOError:
    print(count)
"""


def test_a_sandbox_refuses_the_process_above_the_limit(cloche):
    assert cloche.python(FORK_UNTIL_REFUSED, "--pids", "7", *RECORD).stdout == "7\n"
    assert mechanism(cloche, "pids") in ("cgroup", "rlimit")


def test_too_many_processes_are_stopped_without_a_sandbox(cloche):
    result = cloche.python(FORK_UNTIL_REFUSED, "--profile", "trusted", "--pids", "7", *RECORD, status=None)
    if mechanism(cloche, "pids") == "cgroup":
        assert result.stdout == "7\n"
    else:
        assert_ended_by(cloche, result, "pids")


@in_each_kind_of_profile
def test_cpu_time_counts_children_that_have_ended(cloche, profile):
    script = "while :; do sh -c 'i=0; while [ $i -lt 5000 ]; do i=$((i+1)); done'; done"
    result = cloche.sh(script, "--profile", profile, "--cpu-time", "300ms", *RECORD, status=137)
    assert_ended_by(cloche, result, "cpu-time")
    assert sum(cloche.record()["usage"][part] for part in ("user_ns", "system_ns")) > 250_000_000


def test_waiting_takes_no_cpu_time(cloche):
    cloche.run("--cpu-time", "200ms", "sleep", "0.4")


def test_no_cgroup_is_left_behind(cloche):
    line = cloche.run(
        "--profile", "trusted", "--cpu-time", "1m", *RECORD, "grep", "^0::", "/proc/self/cgroup"
    )
    if mechanism(cloche, "cpu-time") != "cgroup":
        pytest.skip("this host delegates no cgroup v2 to this user")
    path = line.stdout.strip().removeprefix("0::/")
    assert "cloche-worker-" in path
    assert not any((Path(root) / path).exists() for root in ("/sys/fs/cgroup", "/sys/fs/cgroup/unified"))


@in_each_kind_of_profile
def test_a_file_stops_growing_at_its_limit(cloche, profile):
    script = "head -c 1M /dev/zero > big"
    result = cloche.sh(script, "--profile", profile, "-C", ".", "--file-size", "64K", *RECORD, status=153)
    assert_ended_by(cloche, result, "file-size")
    assert (cloche.dir / "big").stat().st_size == 64 * 1024


def test_the_directories_in_memory_share_their_limit(cloche):
    script = 'for d in /tmp "$HOME" /dev/shm; do head -c 400K /dev/zero > $d/part && echo fits; done'
    result = cloche.sh(script, "--tmp-size", "1M", *RECORD, status=1)
    assert result.stdout == "fits\nfits\n"
    assert "No space left" in result.stderr
    assert mechanism(cloche, "tmp-size") == "tmpfs"


@in_each_kind_of_profile
def test_a_worker_is_kept_on_its_processors(cloche, profile):
    usable = sorted(os.sched_getaffinity(0))
    script = f"""
import os, time
print(os.sched_getaffinity(0))
os.sched_setaffinity(0, {usable})
while os.sched_getaffinity(0) != {{{usable[-1]}}}:
    time.sleep(0.001)
"""
    assert cloche.python(script, "--profile", profile, "--cpus", usable[-1]).stdout == f"{{{usable[-1]}}}\n"


@pytest.mark.parametrize(
    "option, value",
    [("memory", "0"), ("memory", "lots"), ("pids", "1.5"), ("cpus", "3-1"), ("cpus", "0,"), ("cpus", "1023")],
)
def test_a_bad_limit_is_refused(cloche, option, value):
    assert f"--{option}" in cloche.refused("run", f"--{option}", value, "true")


def test_empty_files_count_towards_the_size_in_memory(cloche):
    assert (
        "No space left" in cloche.sh("cd /tmp; seq 5000 | xargs touch", "--tmp-size", "1M", status=123).stderr
    )


def test_a_status_that_only_looks_like_the_file_size_signal_is_no_limit(cloche, profile):
    cloche.sh("echo small > file; exit 153", profile, "-C", ".", "--file-size", "64K", *RECORD, status=153)
    assert cloche.record()["outcome"] == {
        "reason": "exited",
        "exit_code": 153,
        "signal": None,
        "limits_hit": [],
    }


@pytest.mark.parametrize("path", ["big", "$HOME/big"])
def test_a_shell_that_passes_the_file_size_signal_on_names_the_limit(cloche, profile, path):
    script = f"head -c 1M /dev/zero > {path}; exit $?"
    result = cloche.sh(script, profile, "-C", ".", "--file-size", "64K", *RECORD, status=153)
    assert_ended_by(cloche, result, "file-size")


FATAL_COUNTERS = """
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int count, char **words) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = { 4, steps };
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) ||
           execv(words[1], words + 1);
}
"""


@pytest.mark.parametrize("limit", ["--memory=64M", "--cpu-time=1m"])
def test_limits_work_in_a_service_that_is_killed_for_opening_a_counter(cloche, profile, limit):
    cloche.host("cc", "-xc", "-", "-o", "service", input=FATAL_COUNTERS)
    launch = "./service", cloche.path, "run", profile, limit
    cloche.host(*launch, "true")
    cloche.host(*launch, "--memory=64M", "python3", "-c", HOLD.format(100), status=137)
