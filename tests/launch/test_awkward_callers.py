"""Callers that share their input, stall their output, or type a secret in the wrong place."""

import json
import os
import signal

import pytest

SECRET = "open-sesame-4711"
WITH_SECRET = {"env": {"TOKEN": SECRET}}


def test_a_launch_that_reads_nothing_does_not_rewind_a_shared_file(cloche):
    with cloche.write("lines", "1\n2\n3\n").open("rb", buffering=0) as lines:
        running = cloche.start("run", "sh", "-c", "echo ready; sleep 300", stdin=lines)
        running.expect("ready")
        assert lines.read(2) == b"1\n"
        running.signal(signal.SIGTERM)
        running.wait(status=143)
        assert lines.read() == b"2\n3\n"


def test_term_ends_it_with_a_record_although_the_reader_has_stalled(cloche):
    reader, writer = os.pipe()
    running = cloche.start("run", "--record", "record.json", "yes", stdout=writer)
    os.close(writer)
    assert os.read(reader, 1) == b"y"
    running.signal(signal.SIGTERM)
    running.wait(status=143)
    os.close(reader)
    assert cloche.record()["outcome"]["reason"] == "cancelled"


def test_the_record_goes_into_a_folder_that_the_worker_made_anew(cloche):
    cloche.mkdir("out")
    cloche.sh("rmdir out; mkdir out", "-C", ".", "--record", "out/record.json")
    assert cloche.record("out/record.json")["outcome"]["exit_code"] == 0


def test_the_record_follows_no_link_that_the_worker_made(cloche):
    cloche.mkdir("out")
    cloche.sh(f"rmdir out; ln -s {cloche.home} out", "-C", ".", "--record", "out/record.json", status=125)
    assert list(cloche.home.iterdir()) == []


@pytest.mark.parametrize("option", ["--read", "-C", "--tool", "--env-file"])
def test_a_refusal_hides_a_secret_in_a_path(cloche, option):
    message = cloche.refused("run", "--secret=TOKEN", option, f"/no/{SECRET}", "true", **WITH_SECRET)
    assert "/no/[REDACTED]" in message


def test_an_assignment_in_the_programs_place_is_not_quoted(cloche):
    message = cloche.refused("run", f"TOKEN={SECRET}", "true")
    assert "--secret" in message and SECRET not in message


def test_plan_refuses_the_bindings_that_run_would(cloche):
    assert "twice" in cloche.refused("plan", "--secret=TOKEN", "--secret=TOKEN", "true")
    cloche.write("launch.json", "{}")
    assert "not declared" in cloche.refused("plan", "--spec=launch.json", "--secret=TOKEN", "true")


@pytest.mark.parametrize(
    "launch",
    [
        ["--secrets-file", "values", "--input", ".", "true"],
        ["--env-file", "values", "--input", ".", "true"],
        ["-C", ".", "cat", ".env"],
    ],
)
def test_the_identity_does_not_depend_on_files_of_hidden_values(cloche, launch):
    def identity(value):
        cloche.write(".env" if ".env" in launch else "values", f"NAME={value}\n")
        return cloche.plan(*launch)["identity"]

    assert identity("one-value") == identity("another-value")


def test_each_entry_of_a_search_path_is_a_template(cloche):
    value = f"PYTHONPATH={cloche.dir}/a:{cloche.dir}/b"
    assert (
        cloche.plan("-C", ".", "-e", value, "true")["launch"]["env"]["PYTHONPATH"]
        == "{workspace}/a:{workspace}/b"
    )
    assert cloche.sh("ls -d /worker/b*", "-e", "PATH={worker}/bin:/usr/bin").stdout == "/worker/bin\n"


def test_a_tool_in_a_launch_file_starts_at_its_folder(cloche):
    cloche.write("ci/greet", "#!/bin/sh\necho hello\n", 0o755)
    cloche.write("ci/launch.json", json.dumps({"$schema": "launch.schema.json", "tool": ["./greet"]}))
    assert cloche.sh("greet", "--spec", "ci/launch.json").stdout == "hello\n"


def test_a_missing_working_directory_is_made_but_never_on_the_host(cloche):
    assert cloche.sh("touch file; pwd", "-w", "/new/place").stdout == "/new/place\n"
    assert "create it first" in cloche.refused("run", "-C", ".", "-w", "missing", "true")


@pytest.mark.both_users
def test_a_private_directory_that_was_moved_is_still_removed(cloche):
    cloche.mkdir("a/root")
    cloche.run("--profile=trusted", "-C", ".", "--private-root", "a/root", "mv", "a", "b")
    assert list((cloche.dir / "b/root").iterdir()) == []


@pytest.mark.both_users
def test_a_sandboxs_secret_file_never_reaches_the_disk(cloche):
    script = 'cat "$TOKEN"; stat -c " %a" "$XDG_RUNTIME_DIR"; read end'
    running = cloche.start(
        "run", "--private-root", ".", "--secret-as-file=TOKEN", "sh", "-c", script, **WITH_SECRET
    )
    running.expect("[REDACTED] 700\n")
    assert [path for path in cloche.dir.rglob("*") if path.is_file()] == []
    running.wait(input="\n")


@pytest.mark.parametrize("option", ["--secret=TOKEN=file:/dev/stdin", "--secrets-file=/dev/stdin"])
def test_standard_input_that_gave_a_secret_is_used_up(cloche, option):
    with cloche.write("values", f"TOKEN={SECRET}\n").open() as values:
        assert cloche.run(option, "wc", "-c", stdin=values).stdout == "0\n"


def test_a_secret_in_a_refused_hosts_name_is_hidden_although_names_are_lowered(cloche):
    options = ["--allow-host", "granted.test", "--secret=TOKEN", "--record", "record.json"]
    result = cloche.sh('curl -s "http://$TOKEN.refused.test/"', *options, env={"TOKEN": "Open-Sesame-4711"})
    assert "[REDACTED].refused.test" in result.stderr
    assert "sesame" not in (result.stdout + result.stderr + json.dumps(cloche.record())).lower()
