"""What a new user tries first: the demo, and Cloche building itself inside Cloche."""

import shutil
import uuid

import pytest
from support import REPOSITORY
from support.launches import HIDDEN
from support.processes import scan_proc


@pytest.mark.slow
def test_a_fresh_checkout_builds_in_the_sandbox_without_leaking_its_token(cloche, sanitized):
    if sanitized:
        pytest.skip("it makes a build of its own, without sanitizers")
    ignored = shutil.ignore_patterns(".*", "build", "build-*", "__pycache__", "node_modules")
    checkout = cloche.user.own(shutil.copytree(REPOSITORY, cloche.dir / "checkout", ignore=ignored))
    cloche.host("git", "init", "--quiet", checkout)
    token = uuid.uuid4().hex
    cloche.write("token.txt", token + "\n")
    options = ["-C", ".", "--secret", "TOKEN=file:../token.txt", "--record", "record.json"]
    script = 'echo "token: $TOKEN"; read go; ./dev build'

    running = cloche.start("run", *options, "--", "sh", "-c", script, cwd=checkout)
    running.expect(f"token: {HIDDEN}\n")
    assert scan_proc("environ", token) != []
    assert scan_proc("cmdline", token) == []
    result = running.wait(input="go\n", seconds=900)

    assert token not in result.stdout + result.stderr + (checkout / "record.json").read_text()
    assert cloche.record("checkout/record.json")["stdout"]["redactions"] == 1
    assert cloche.host(checkout / "build/cloche", "run", "echo", "built").stdout == "built\n"


def test_the_demo_runs(cloche):
    demo = cloche.write("demo", (REPOSITORY / "scripts/demo").read_bytes(), 0o755)
    assert f"\n{HIDDEN}\n" in cloche.host(demo, cloche.path).stdout
