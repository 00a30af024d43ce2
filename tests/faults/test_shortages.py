"""A full disk, too few descriptors, and input above the stated limits."""

import json
import resource

import pytest

SECRET = "open-sesame-4711"
MIB = 2**20


def limited(kind, value):
    return lambda: resource.setrlimit(kind, (value, value))


def test_output_to_a_full_disk_ends_the_worker(cloche):
    with open("/dev/full", "w") as full:
        result = cloche.sh("echo lost; sleep 300", "--record", "record.json", stdout=full, status=125)
    assert "No space left" in result.stderr
    assert "No space left" in cloche.record()["outcome"]["error"]


def test_a_record_on_a_full_disk_leaves_the_old_one(cloche):
    script = f"""mount -t tmpfs -o size=8k tmpfs disk && echo old > disk/r.json
        head -c 4k /dev/zero > disk/rest
        {cloche.path} run --record disk/r.json true; echo $?; ls -A disk; cat disk/r.json"""
    cloche.mkdir("disk")
    result = cloche.host("unshare", "--map-root-user", "--mount", "sh", "-c", script)
    assert result.stdout == "125\nr.json\nrest\nold\n"
    assert "No space left" in result.stderr


@pytest.mark.both_users
@pytest.mark.parametrize("profile", ["governed", "trusted"])
def test_every_descriptor_limit_gives_a_run_or_a_message(cloche, profile, sanitized):
    if sanitized:
        pytest.skip("the sanitizers and the dynamic loader need descriptors of their own")
    statuses = set()
    for limit in range(3, 48):
        options = {
            "env": {"TOKEN": SECRET},
            "status": None,
            "preexec_fn": limited(resource.RLIMIT_NOFILE, limit),
        }
        result = cloche.run("--profile", profile, "-C", ".", "--secret=TOKEN", "printenv", "TOKEN", **options)
        assert (result.status, result.stdout) == (0, "[REDACTED]\n") or "Too many open files" in result.stderr
        assert list(cloche.tmp.iterdir()) == []
        statuses.add(result.status)
    assert statuses == {0, 125}


def entries(count, size):
    return "".join(f"S{number}={number:0{size}}\n" for number in range(count))


ABOVE_THE_LIMITS = {
    "secrets": (["--secrets-file", "input"], lambda: entries(10_001, 12), "10,000"),
    "one secret": (["--secret", "S=file:input"], lambda: "x" * (MIB + 1), "1 MiB"),
    "an endless secret": (["--secret", "S=file:/dev/zero"], lambda: "", "1 MiB"),
    "all secrets": ([f"--secret-as-file=S{n}=file:input" for n in range(17)], lambda: "x" * MIB, "16 MiB"),
    "an endless env file": (["--env-file", "/dev/zero"], lambda: "", "16 MiB"),
    "an endless launch file": (["--spec", "/dev/zero"], lambda: "", "16 MiB"),
    "nesting": (["--spec", "input"], lambda: "[" * MIB, "128"),
    "mounts": (
        ["--spec", "input"],
        lambda: json.dumps({"tmpfs": [f"/t{n}" for n in range(10_001)]}),
        "10,000",
    ),
    "one variable": (["--env-file", "input"], lambda: entries(1, 200_000), "kernel's limit"),
    "all variables": (["--env-file", "input"], lambda: entries(100, 100_000), "kernel's limit"),
}


@pytest.mark.parametrize("name", ABOVE_THE_LIMITS)
def test_above_a_stated_limit_is_refused_in_little_memory_and_time(cloche, name, sanitized):
    options, content, limit = ABOVE_THE_LIMITS[name]
    cloche.write("input", content())
    caps = [] if sanitized else ["prlimit", f"--as={192 * MIB}", "--cpu=2"]
    assert limit in cloche.host(*caps, cloche.path, "run", *options, "true", status=125).stderr


def test_at_the_limits_of_secrets_and_mounts_it_runs(cloche):
    cloche.write("secrets", entries(10_000, 12))
    assert cloche.run("--secrets-file", "secrets", "printenv", "S9999").stdout == "[REDACTED]\n"
    cloche.write("mounts", json.dumps({"tmpfs": [f"/t/{number}" for number in range(10_000)]}))
    assert cloche.sh("ls /t | wc -l", "--spec", "mounts").stdout == "10000\n"
