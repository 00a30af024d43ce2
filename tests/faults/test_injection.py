"""Each system call and each allocation of a launch fails in turn.

The launch then either works as ever or fails with a message. It never runs weaker, shows a secret,
or leaves anything.
"""

import itertools
import json
import sys

import pytest

pytestmark = pytest.mark.both_users

SECRET = "open-sesame-4711"

# All that would differ in a weaker run.
PROBE = r"""
echo "$TOKEN"; cat "$KEY" .env; read -r line; echo "$line"; umask; ls -A / "$HOME/.." /proc/self/fd
grep -E '^(Cap|NoNew|Seccomp|SigIgn|SigBlk)' /proc/self/status
grep -c . /proc/net/dev; grep '^url' .git/config
for file in .git/new /usr/new; do touch $file 2> /dev/null || echo refused; done
"""
PROBE_TRUSTED = 'echo "$TOKEN"; cat "$KEY"; umask; ls /proc/self/fd; ls -A "$HOME/.."'


@pytest.fixture(params=["governed", "trusted"])
def launch(request, cloche):
    cloche.write(".env", "HIDDEN=by-the-default-mask\n")
    cloche.write(".git/HEAD", "ref: refs/heads/main\n")
    cloche.write(".git/config", '[remote "origin"]\nurl = https://me:in-the-config@example.org/x\n')
    cloche.write("key", f"{SECRET}-key\n")
    cloche.write(
        "launch.json", json.dumps({"env": {"TOKEN": "{secret}", "KEY": "{secret_file}"}, "workspace": "."})
    )
    secrets = ["--secret", "TOKEN", "--secret-as-file", "KEY=file:key"]
    script = PROBE if request.param == "governed" else PROBE_TRUSTED
    options = ["--spec", "launch.json", "--profile", request.param, "--record", "record.json", *secrets]
    return ["run", *options, "--", "sh", "-c", script]


def attempt(cloche, *command, env={}):
    (cloche.dir / "record.json").unlink(missing_ok=True)
    return cloche.host(*command, env={"TOKEN": SECRET, **env}, input="line\n", status=None, seconds=20)


def fault_in(cloche, result, expected):
    """What is wrong with this outcome, if anything."""
    record = cloche.dir / "record.json"
    if SECRET in result.stdout + result.stderr + (record.read_text() if record.exists() else ""):
        return "the secret shows"
    if list(cloche.tmp.iterdir()) or list(cloche.dir.glob(".cloche-*")):
        return "something was left"
    if result.status == 0:
        return None if result.stdout == expected and record.exists() else f"it ran otherwise: {result}"
    if result.status not in (125, 126, 127) or "cloche: " not in result.stderr:
        return f"no clear error: {result}"
    return None if expected.startswith(result.stdout) else f"it ran otherwise before it failed: {result}"


def test_each_system_call_fails_in_turn(cloche, launch, sanitized):
    if sanitized:
        pytest.skip("the sanitizers abort when their own system calls fail")
    injector = cloche.build / "tests/c/launch/fail-call"
    expected = attempt(cloche, injector, 0, 10**6, cloche.path, *launch).stdout
    assert expected.startswith("[REDACTED]\n[REDACTED]")
    faults, injected = [], 0
    for task in range(8):
        for call in itertools.count():
            result = attempt(cloche, injector, task, call, cloche.path, *launch)
            report = (cloche.dir / "fault").read_text()
            if report == "unreached":
                break
            injected += 1
            if fault := fault_in(cloche, result, expected):
                faults.append(f"task {task}, call {call}, {report}: {fault}")
    assert not faults, "\n".join(faults)
    assert injected > 200


def test_each_allocation_fails_in_turn(cloche, launch, sanitized):
    expected = attempt(cloche, cloche.path, *launch).stdout
    command = [cloche.build / "tests/c/launch/cloche-short-of-memory", *launch]
    faults = []
    for number in itertools.count(0, 7 if sanitized else 1):
        result = attempt(cloche, *command, env={"FAIL_ALLOCATION": str(number)})
        if int.from_bytes((cloche.dir / "counter").read_bytes(), sys.byteorder, signed=True) >= 0:
            break
        if fault := fault_in(cloche, result, expected):
            faults.append(f"allocation {number}: {fault}")
    assert not faults, "\n".join(faults)
    assert number > 20
