"""Runtimes see --memory and --cpus, and size themselves to fit."""

import json
import os
from pathlib import Path

import pytest

MIB = 1 << 20
PROCESSOR = max(os.sched_getaffinity(0))
LIMITS = ["--memory=256M", f"--cpus={PROCESSOR}"]


@pytest.mark.both_users
def test_the_c_library_and_the_usual_files_give_the_limits(cloche, backend):
    script = """
import json, os, subprocess
print(json.dumps({
    "memory": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
    "free": int(subprocess.check_output(["free", "-b"]).split()[7]),
    "cgroup": int(open("/sys/fs/cgroup/memory.max").read()),
    "counts": [os.cpu_count(), int(subprocess.check_output("nproc"))],
    "affinity": list(os.sched_getaffinity(0)),
}))
"""
    assert json.loads(cloche.python(script, backend, *LIMITS).stdout) == {
        "memory": 256 * MIB,
        "free": 256 * MIB,
        "cgroup": 256 * MIB,
        "counts": [1, 1],
        "affinity": [PROCESSOR],
    }


def test_a_limit_above_the_hosts_memory_promises_no_more_than_that(cloche):
    script = "getconf _PHYS_PAGES; head -n1 /proc/meminfo"
    assert cloche.sh(script, "--memory=1000T").stdout == cloche.sh(script).stdout


def test_sys_holds_the_limits_and_nothing_of_the_host(cloche):
    assert cloche.sh("find /sys/fs -type f | wc -l", *LIMITS).stdout == "4\n"
    cloche.run("test", "!", "-e", "/sys/fs")


def test_a_grant_of_sys_shows_the_hosts(cloche):
    online = Path("/sys/devices/system/cpu/online")
    assert cloche.run("--read=/sys", *LIMITS, "cat", online).stdout == online.read_text()


@pytest.mark.both_users
def test_asking_for_the_memory_takes_none_of_the_workers_processes(cloche):
    script = "getconf _PHYS_PAGES >/dev/null; for i in 1 2 3 4; do sleep 9 & echo $i; done"
    assert cloche.sh(script, "--memory=256M", "--pids=4", status=2).stdout == "1\n2\n3\n"


JAVA = """
class Fill {
    static byte[][] recent = new byte[400][];

    public static void main(String[] arguments) {
        for (int i = 0; i < 20_000; i++)
            recent[i % recent.length] = new byte[100_000];
        Runtime runtime = Runtime.getRuntime();
        System.out.println((runtime.maxMemory() >> 20) + " " + runtime.availableProcessors());
    }
}
"""


@pytest.mark.needs("java")
def test_a_jvm_picks_a_heap_that_fits(cloche, backend):
    cloche.write("Fill.java", JAVA)
    result = cloche.run(backend, "-C", ".", *LIMITS, "java", "Fill.java")
    heap, processors = map(int, result.stdout.split())
    assert (64 <= heap <= 128, processors, result.stderr) == (True, 1, "")


@pytest.mark.needs("node")
def test_node_picks_a_smaller_heap(cloche, backend):
    script = "[os.totalmem(), os.availableParallelism(), v8.getHeapStatistics().heap_size_limit].join()"
    memory, processors, heap = map(int, cloche.run(backend, *LIMITS, "node", "-p", script).stdout.split(","))
    assert (memory, processors) == (256 * MIB, 1)
    # V8 takes no less than about 256 MiB, whatever the machine has.
    assert heap < 400 * MIB


@pytest.mark.needs("go")
def test_go_counts_the_processors(cloche):
    cloche.write(
        "main.go", 'package main\nimport "runtime"\nfunc main() { println(runtime.GOMAXPROCS(0)) }\n'
    )
    cloche.run("-C", ".", "go", "build", "main.go")
    assert cloche.run("-C", ".", *LIMITS, "./main").stderr == "1\n"


GO = """
package main

import "bytes"

var kept [170][]byte

func main() {
    for i := 0; i < 1000; i++ {
        kept[i%len(kept)] = bytes.Repeat([]byte{1}, 1<<20)
    }
}
"""


@pytest.mark.needs("go")
def test_go_collects_its_garbage_within_the_limit(cloche):
    """By itself, Go lets the heap grow to twice what is in use."""
    cloche.write("main.go", GO)
    cloche.run("-C", ".", "go", "build", "main.go")
    cloche.run("-C", ".", "--memory=300M", "--cpus", str(PROCESSOR), "./main")
    ended = cloche.run("-C", ".", "--memory=300M", "-e", "GOMEMLIMIT=off", "./main", status=137)
    assert "--memory limit" in ended.stderr


def test_a_sandbox_without_namespaces_shows_the_limits(cloche):
    script = "getconf _PHYS_PAGES; getconf _NPROCESSORS_ONLN; awk '/MemTotal/ { print $2 }' /proc/meminfo"
    shown = cloche.sh(script, "--backend=landlock", *LIMITS).stdout
    assert list(map(int, shown.split())) == [256 * MIB // os.sysconf("SC_PAGE_SIZE"), 1, 256 * 1024]
