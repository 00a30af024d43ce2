"""`cloche doctor` and the hints."""

import json

import pytest


def findings(cloche, *options, status=0, **more):
    document = json.loads(cloche("doctor", "--json", *options, status=status, **more).stdout)
    assert document["ok"] == (status == 0)
    return {check["name"]: f"{check['status']}: {check['detail']}" for check in document["checks"]}


@pytest.mark.both_users
@pytest.mark.parametrize("profile", ["governed", "strict", "restricted", "trusted"])
def test_a_healthy_host(cloche, profile):
    found = findings(cloche, "--profile", profile, "-C", ".")
    assert all(found[name].startswith("ok") for name in ["launch", "cancel", "sandbox", "terminal"])
    assert [line.split()[1] for line in cloche("doctor").stdout.splitlines()] == list(found)


def test_the_program_is_checked_and_not_run(cloche):
    findings(cloche, "-C", ".", "--record=record.json", "touch", "ran")
    assert list(cloche.dir.iterdir()) == []
    assert "not found in PATH" in findings(cloche, "absent", status=125)["settings"]
    for interpreter in "/absent", "/usr/bin/env absent":
        program = cloche.write("script", f"#!{interpreter}\n", 0o755)
        assert "absent; show it with --tool" in findings(cloche, program, status=125)["launch"]


def test_the_options_are_tried(cloche):
    closed = cloche.mkdir("closed", 0o000)
    assert f"cannot start in {closed}" in findings(cloche, "-C", ".", "-w", closed, status=125)["launch"]
    assert "TOKEN" in findings(cloche, "-e", "TOKEN={secret}", status=125)["settings"]


def test_the_probes_use_the_exec_helpers(cloche):
    wrapper = cloche.write("wrapper", '#!/bin/sh\necho "broken $TOKEN" >&2; exit 3\n', 0o755)
    env = {"CLOCHE_EXEC_WRAPPER": wrapper, "TOKEN": "0123456789"}
    found = findings(cloche, "--secret=TOKEN", env=env, status=125)
    assert found["launch"].endswith("exec wrapper ended with 3: broken [REDACTED]")
    assert "exec wrapper" in found["sandbox"]
    findings(cloche, "--no-exec", env=env)
    assert "did not run" in findings(cloche, "--exec-wrapper=/usr/bin/true", status=125)["launch"]

    killer = cloche.write("killer", '#!/bin/sh\necho "$2" > "${0%/*}/killed"; kill "$1"\n', 0o755)
    findings(cloche, "-C", ".", "--exec-wrapper=/usr/bin/env", "--exec-killer", killer, env=env)
    assert (cloche.dir / "killed").read_text() == "TERM\n"


@pytest.mark.parametrize(
    ("profile", "remedy"), [("governed", "`cloche explain`"), ("trusted", "--tool NAME")]
)
def test_127_points_to_a_remedy(cloche, profile, remedy):
    assert remedy in cloche.sh("absent", "--profile", profile, status=127).stderr


def test_a_failure_gets_one_line_at_most(cloche):
    folder = cloche.write(".venv/bin/pip", "#!/bin/sh\n", 0o755).parent
    cloche.write(".env", "A=b\n")
    lines = cloche.sh(
        "exit 127", "-C", ".", env={"PATH": f"{folder}:/usr/bin"}, status=127
    ).stderr.splitlines()
    assert len(lines) == 1 and all(part in lines[0] for part in ["127", ".env", str(folder), "explain"])
    assert cloche.run("false", ".env", status=1).stderr == ""


def test_an_active_environment_is_pointed_out(cloche):
    folder = cloche.write(".venv/bin/pip", "#!/bin/sh\n", 0o755).parent
    env = {"PATH": f"{folder}:/usr/bin"}
    assert f"your PATH has {folder}" in cloche.run("-C", ".", "false", env=env, status=1).stderr
    for options in ["-C", ".", "--tool", "pip"], ["-C", ".", "-e", "PATH=/usr/bin"], []:
        assert cloche.run(*options, "false", env=env, status=1).stderr == ""


def test_a_home_is_no_active_environment(cloche):
    folder = cloche.mkdir(cloche.home / ".cargo/bin")
    env = {"PATH": f"{folder}:/usr/bin"}
    assert "your PATH" not in cloche.run("-C", cloche.home, "false", env=env, status=1).stderr


@pytest.mark.parametrize(
    ("start", "status", "cause"),
    [
        ("#!/bin/sh\r\n", 127, "ends in a carriage return"),
        ("#!/usr/bin/env sh\r\n", 127, "ends in a carriage return"),
        ("\ufeff#!/bin/sh\n", 126, "byte order mark"),
        ("", 126, "needs a #! line"),
    ],
)
def test_a_spoilt_first_line_is_named(cloche, start, status, cause):
    script = cloche.write("script", f"{start}echo ran\n", 0o755)
    assert cause in cloche.refused("run", script, status=status)
    assert cause in findings(cloche, script, status=125)["settings"]
    assert cloche.run("--tool", script, "true").stderr == ""


def test_an_interpreter_may_take_a_carriage_return(cloche):
    script = cloche.write("script", "#!/usr/bin/perl -w\r\nprint 'ran';\r\n", 0o755)
    assert cloche.run(script).stdout == "ran"


@pytest.mark.parametrize(
    "options",
    [["--write=out"], ["--profile=trusted", "--write=out"], ["-v", "out:/out"], ["-v", "out:/out:ro"]],
)
def test_a_missing_source_is_to_be_created(cloche, options):
    assert cloche.refused("run", *options, "true").endswith("No such file or directory; create it first\n")
