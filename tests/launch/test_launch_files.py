"""--spec: launches as JSON."""

import json

import pytest
from support.launches import HIDDEN, TOKEN, delivered, worker_variables
from support.schemas import validate


def write_spec(cloche, name="launch.json", **settings):
    return cloche.write(name, json.dumps(validate("launch", {"version": 1, **settings})))


@pytest.mark.both_users
def test_a_whole_launch_runs_from_its_file(cloche):
    cloche.write("project/job.sh", 'echo "$TOKEN $THREADS"; test -d "$OUT"; : > results/done; ! touch other')
    results = cloche.mkdir("project/results")
    variables = {"TOKEN": "{secret}", "OUT": "{worker}/out", "THREADS": "1"}
    settings = {"workspace": ".", "profile": "strict", "write": ["results"], "timeout": "10m", "exec": {}}
    spec = write_spec(
        cloche, "project/launch.json", program="sh", args=["-e", "job.sh"], env=variables, **settings
    )
    assert cloche.run("--spec", spec, "--secret=TOKEN", env={"TOKEN": TOKEN}).stdout == f"{HIDDEN} 1\n"
    assert (results / "done").exists()


def test_a_file_and_options_describe_the_same_launch(cloche):
    cloche.mkdir("data")
    settings = {"read": ["data"], "timeout": "90s", "log_limit": 4096, "umask": "022", "network": "host"}
    write_spec(cloche, program="echo", args=["a"], env={"A": "1"}, override={"TZ": "CET"}, **settings)
    options = "--read data --timeout 1.5m --log-limit 4K --umask 0022 --network host -e A=1 --override TZ=CET"
    assert cloche.plan("--spec=launch.json") == cloche.plan(*options.split(), "echo", "a")


def test_it_can_come_from_standard_input(cloche):
    assert cloche.run("--spec", "-", input='{"program": "echo", "args": ["piped"]}').stdout == "piped\n"


def test_paths_start_at_its_folder_or_the_callers_home(cloche):
    beside, home = cloche.write("ci/beside", "beside\n"), cloche.write(cloche.home / "note", "home\n")
    cloche.write("ci/show", f"#!/bin/sh\ncat {beside} {home}; echo $A\n", 0o755)
    cloche.write("ci/values.env", "A=imported\n")
    write_spec(cloche, "ci/launch.json", program="./show", read=["beside", "~/note"], env_file=["values.env"])
    assert cloche.run("--spec=ci/launch.json").stdout == "beside\nhome\nimported\n"


def test_lists_add_up_later_values_win_and_options_win_over_files(cloche):
    files = [cloche.write(name, name) for name in "abc"]
    write_spec(cloche, "1.json", env=dict.fromkeys("ABC", "1"), read=["a"], umask="027", timeout="1ms")
    write_spec(cloche, "2.json", env=dict.fromkeys("BC", "2"), read=["b"], umask="022", timeout="1h")
    options = ["-e", "C=3", "--umask=002", "--read=c", "--spec=1.json", "--spec=2.json"]
    script = f"echo $A$B$C; umask; cat {' '.join(map(str, files))}"
    assert cloche.sh(script, *options).stdout == "123\n0002\nabc"


def test_a_command_on_the_line_replaces_the_files_whole(cloche):
    write_spec(cloche, program="echo", args=["from the file"])
    assert cloche.run("--spec=launch.json", "--", "echo").stdout == "\n"


def test_secret_only_binds_what_the_file_declares(cloche):
    write_spec(cloche, env={"DECLARED": "{secret}"})
    both = {"env": {"DECLARED": TOKEN, "EXTRA": TOKEN}}
    assert delivered(cloche, "DECLARED", "--spec=launch.json", "--secret=DECLARED", **both) == TOKEN.encode()
    assert "DECLARED" in cloche.refused("run", "--spec=launch.json", "true", **both)
    extra = ["--secret=EXTRA", "--spec=launch.json", "--secret=DECLARED"]
    assert "EXTRA" in cloche.refused("run", *extra, "true", **both)


def test_a_file_may_declare_a_secret_as_a_file(cloche):
    write_spec(cloche, env={"KEY": "{secret_file}"})
    printed = cloche.sh('cat "$KEY"', "--spec=launch.json", "--secret=KEY", env={"KEY": TOKEN}).stdout
    assert printed == HIDDEN


@pytest.mark.parametrize(
    "settings",
    [
        {"secret": ["CALLERS"]},
        {"secret_as_file": ["CALLERS"]},
        {"secrets_file": ["values.env"]},
        {"env": ["CALLERS"]},
        {"env": {"CALLERS": None}},
        {"env": {"CALLERS": "{imported}"}},
        {"env_file": ["/proc/self/environ"]},
    ],
    ids=json.dumps,
)
def test_no_file_can_ask_for_a_variable_of_the_callers(cloche, settings):
    cloche.write("values.env", "CALLERS\n")
    cloche.write("launch.json", json.dumps(settings))
    result = cloche.sh("env | rev", "--spec=launch.json", env={"CALLERS": TOKEN}, status=None)
    assert result.status in (0, 125)
    assert TOKEN[::-1] not in result.stdout and TOKEN not in result.stderr


CLEAN = json.dumps({"version": 1, "env": {"NAME": "Zoë"}, "timeout": "30s"}, indent=2, ensure_ascii=False)
SAVED_AS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bom": "\ufeff" + CLEAN,
    "tabs and blank lines": "\n\n" + CLEAN.replace("  ", "\t") + "\n\n",
    "escaped": json.dumps(json.loads(CLEAN)),
    "seconds as a number": CLEAN.replace('"30s"', "30"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_it_means_the_same_however_it_was_saved(cloche, form):
    cloche.write("launch.json", SAVED_AS[form])
    assert cloche.plan("--spec=launch.json", "true") == cloche.plan("-e", "NAME=Zoë", "--timeout=30", "true")
    assert worker_variables(cloche, "--spec=launch.json")["NAME"] == "Zoë"


BROKEN = {
    "empty": ("", "launch.json"),
    "utf-16": (CLEAN.encode("utf-16"), "UTF-16"),
    "latin-1": (CLEAN.encode("latin-1"), "UTF-8"),
    "trailing comma": ('{\n"env": {"A": "content"},\n}', "launch.json:3"),
    "comment": ('{\n// content\n"version": 1}', "launch.json:2"),
    "unquoted value": ('{"env":\n{"A": content}}', "launch.json:2"),
    "cut short": ('{"env": {"A": "content', "launch.json:1"),
    "two documents": ("{}\n{}", "launch.json:2"),
    "duplicate key": ('{"timeout": "1s",\n"timeout": "2s"}', "launch.json:2"),
    "not an object": ('["content"]', "object"),
    "too deep": ('{"env": ' + "[" * 200 + "]" * 200 + "}", "128"),
    "later version": ('{"version": 2}', "version"),
    "unknown key": ('{"time_out": "content"}', "time_out"),
    "wrong type": ('{"args": "content"}', "args"),
    "nul in a value": ('{"env": {"A": "content\\u0000"}}', "launch.json"),
    "equals in a name": ('{"env": {"A=B": "content"}}', "name"),
    "value that looks secret": ('{"env": {"API_TOKEN": "content"}}', "--secret"),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_file_gives_its_cause_and_no_content(cloche, fault):
    text, named = BROKEN[fault]
    cloche.write("launch.json", text)
    message = cloche.refused("run", "--spec=launch.json", "true")
    assert named in message and "content" not in message
