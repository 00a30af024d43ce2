"""What a record measures and tells of its circumstances, --rlimit, --stdin and --output-limit."""

import hashlib
import json
import os
import resource
from datetime import datetime, timezone

import pytest

RECORD = "--record=record.json"
MIB = 1 << 20

# Stays until the supervisor must have looked: the time that the tree spins is also time for the supervisor.
HOLD = """
import os, time
def hold():
    until = time.process_time() + 0.15
    while time.process_time() < until: pass
def in_children(count, work):
    ready, release = os.pipe(), os.pipe()
    for _ in range(count):
        if os.fork() == 0:
            kept = work()
            os.write(ready[1], b".")
            os.read(release[0], 1)
            os._exit(0)
    for _ in range(count): os.read(ready[0], 1)
    hold()
    os.write(release[1], b"." * count)
    for _ in range(count): os.wait()
"""


def usage_of(cloche, script, *options):
    cloche.run(RECORD, *options, "python3", "-c", HOLD + script)
    return cloche.record()["usage"]


def test_the_peaks_are_those_of_the_whole_tree(cloche, profile):
    usage = usage_of(cloche, "in_children(4, lambda: b'x' * (50 << 20))", profile)
    assert 200 * MIB <= usage["peak_memory_bytes"] <= 215 * MIB
    assert usage["peak_processes"] == 5 and usage["max_rss_bytes"] < 70 * MIB
    assert cloche.record()["measured_by"]["peak_memory_bytes"] == "sampled"


def test_shared_pages_count_once(cloche):
    usage = usage_of(cloche, "heap = b'x' * (50 << 20)\nin_children(4, lambda: None)")
    assert 50 * MIB <= usage["peak_memory_bytes"] <= 70 * MIB


@pytest.mark.parametrize("file", ["os.open('/tmp/f', os.O_WRONLY | os.O_CREAT)", "os.memfd_create('f')"])
def test_files_in_memory_count(cloche, file):
    usage = usage_of(cloche, f"f = {file}\nfor _ in range(50): os.write(f, b'x' * (1 << 20))\nhold()")
    assert 50 * MIB <= usage["peak_memory_bytes"] <= 65 * MIB


def test_a_run_that_no_look_meets_has_the_peak_of_its_largest_process(cloche):
    cloche.run(RECORD, "true")
    record = cloche.record()
    assert record["usage"]["peak_memory_bytes"] == record["usage"]["max_rss_bytes"] > 0
    assert record["measured_by"].keys() == record["usage"].keys()
    assert record["measured_by"]["peak_memory_bytes"] == "rusage"
    assert record["usage"]["peak_processes"] == 1 and record["outcome"]["limits_hit"] == []


FORKS = """
def fork_all():
    while os.fork(): pass
    os._exit(os.read(os.pipe()[0], 1))
try: fork_all()
except BlockingIOError: hold()
"""


@pytest.mark.parametrize(
    "options, command, hit",
    [
        (["--file-size=64K"], ["sh", "-c", "head -c 100000 /dev/zero >/tmp/f; true"], ["file-size"]),
        (["--tmp-size=1M"], ["sh", "-c", "head -c 2000000 /dev/zero >/tmp/f; true"], ["tmp-size"]),
        (["--pids=4"], ["python3", "-c", HOLD + FORKS], ["pids"]),
        (["--pids=4", "--file-size=64K", "--tmp-size=1M"], ["sh", "-c", "echo a >/tmp/f; sleep 0.1"], []),
    ],
)
def test_limits_that_the_worker_outlived_are_listed(cloche, options, command, hit):
    cloche.run(RECORD, *options, *command)
    outcome = cloche.record()["outcome"]
    assert (outcome["reason"], outcome["limits_hit"]) == ("exited", hit)


def test_the_limit_that_ended_it_is_listed_with_the_others(cloche):
    script = "head -c 100000 /dev/zero >/tmp/f; yes"
    cloche.sh(script, RECORD, "--file-size=64K", "--output-limit=1K", status=137)
    assert cloche.record()["outcome"]["limits_hit"] == ["file-size", "output-limit"]
    cloche.run(RECORD, "--timeout=50ms", "sleep", "60", status=124)
    assert cloche.record()["outcome"]["limits_hit"] == ["timeout"]


def test_a_record_tells_when_and_where_and_its_identity_does_not(cloche):
    before = datetime.now(timezone.utc).replace(microsecond=0)
    cloche.host("nice", "-n3", "prlimit", "--memlock=4096:", cloche.path, "run", RECORD, "true")
    record = cloche.record()
    assert before <= datetime.fromisoformat(record["started"]) <= datetime.now(timezone.utc)
    assert record["cloche_version"] in cloche("--version").stdout
    assert record["host"]["kernel"] == f"Linux {os.uname().release}" and record["host"]["processor"]
    assert (record["niceness"], record["rlimits"]["memlock"]) == (min(os.nice(0) + 3, 19), 4096)
    assert record["identity"] == cloche.plan("true")["identity"]


@pytest.mark.both_users
def test_the_stack_and_the_descriptors_do_not_follow_the_caller(cloche, profile):
    def seen(*limits):
        command = [
            "prlimit",
            *limits,
            cloche.path,
            "run",
            profile,
            RECORD,
            "sh",
            "-c",
            "ulimit -s; ulimit -n",
        ]
        stack, files = map(int, cloche.host(*command).stdout.split())
        recorded = cloche.record()["rlimits"]
        assert (recorded["stack"], recorded["nofile"]) == (stack << 10, files)
        return stack, files

    fixed = (8192, min(65536, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    assert seen("--stack=1048576:", "--nofile=100:") == seen("--stack=67108864:") == fixed
    assert seen("--stack=1048576", "--nofile=100:200") == (1024, 200)


def test_rlimit_sets_both_limits_and_enters_the_identity(cloche, profile):
    options = [profile, "--rlimit=stack=64M", "--rlimit=nofile=50"]
    assert cloche.sh("ulimit -s; ulimit -n; ulimit -Hn", *options).stdout.split() == ["65536", "50", "50"]
    cloche.write("launch.json", json.dumps({"rlimit": {"nofile": 50, "stack": "64M"}}))
    plan = cloche.plan(*options, "true")
    assert plan == cloche.plan(profile, "--spec=launch.json", "true")
    assert plan["launch"]["limits"]["rlimit"] == {"stack": 64 * MIB, "nofile": 50}


@pytest.mark.parametrize("value", ["stack", "stack=", "stack=-1", "locks=1", "stac=1", "nofile=unlimited"])
def test_a_bad_rlimit_is_refused(cloche, value):
    assert "--rlimit" in cloche.refused("run", f"--rlimit={value}", "true")


@pytest.mark.parametrize(
    "command, is_script",
    [
        ("python3 -O z.py", True),
        ("python3 -W ignore -u z.py other", True),
        ("bash -eu z", True),
        ("env python3 z.py", True),
        ("python3 -m cProfile z.py", True),
        ("python3 -B -m z", True),
        ("python3 -c pass z", False),
        ("sh -ec true sh z", False),
        ("sort -o z other", False),
    ],
)
def test_a_script_enters_the_identity_behind_options_too(cloche, command, is_script):
    cloche.write("other", "data")
    script = "z.py" if "z.py" in command or "-m z" in command else "z"
    identities = set()
    for content in ("one", "two"):
        cloche.write(script, content)
        identities.add(cloche.plan("-C", ".", *command.split())["identity"])
    assert len(identities) == 1 + is_script


USE_INPUT = """
import mmap, os
os.lseek(0, 3, os.SEEK_SET)
print(os.read(0, 3), mmap.mmap(0, 0, prot=mmap.PROT_READ)[:], os.fstat(0).st_size)
for write in (
    lambda: os.write(0, b"x"),
    lambda: mmap.mmap(0, 0),
    lambda: os.write(os.open("/proc/self/fd/0", os.O_WRONLY), b"x"),
    lambda: os.truncate("/proc/self/fd/0", 0),
):
    try: write()
    except OSError: print("refused")
"""


@pytest.mark.both_users
def test_stdin_is_seekable_and_mappable_and_never_writable(cloche, profile):
    file = cloche.write("input", "abcdef", 0o666)
    result = cloche.run(profile, RECORD, "--stdin=input", "python3", "-c", USE_INPUT)
    assert result.stdout == "b'def' b'abcdef' 6\n" + "refused\n" * 4 and file.read_text() == "abcdef"
    hashed = {"path": str(file), "sha256": hashlib.sha256(b"abcdef").hexdigest()}
    assert cloche.record()["launch"]["stdin"] == hashed


def test_stdin_is_not_the_workers_memory(cloche):
    cloche.write("input", b"x" * (3 * MIB))
    assert cloche.sh("sleep 0.1; wc -c", "--stdin=input", "--memory=2M").stdout == f"{3 * MIB}\n"


def test_stdin_takes_only_a_regular_file_that_no_planted_link_names(cloche):
    os.mkfifo(cloche.dir / "pipe", 0o666)
    for name in ("missing", ".", "pipe", "/dev/null"):
        assert "as standard input" in cloche.refused("run", f"--stdin={name}", "cat")
    (cloche.mkdir("project") / "input").symlink_to(cloche.write("private", "mine"))
    assert "link" in cloche.refused("run", "-C", "project", "--stdin=project/input", "cat")
    assert "terminal" in cloche.refused("run", "--tty", "--stdin=private", "cat")


@pytest.mark.parametrize("script", ["yes", "printf %1001s", "printf %600s; printf %600s >&2; sleep 60"])
def test_the_output_limit_ends_the_worker(cloche, profile, script):
    result = cloche.sh(script, profile, RECORD, "--output-limit=1000", status=137)
    outcome = cloche.record()["outcome"]
    assert (outcome["reason"], outcome["limit"]) == ("limit", "output-limit") and len(result.stdout) <= 1000
    assert result.stderr.endswith("ended at its --output-limit\n")


def test_output_up_to_the_limit_is_whole(cloche):
    assert cloche.sh("printf %1000s", "--output-limit=1000").stdout == " " * 1000
