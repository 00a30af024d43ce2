"""What an earlier worker leaves in the workspace widens no later launch: links, and launch files."""

import json
import subprocess

import pytest

from support.gate import start_held

pytestmark = pytest.mark.both_users


@pytest.fixture
def outside(cloche):
    return cloche.write(cloche.dir.parent / "outside/sub/file", "text").parent.parent


@pytest.mark.parametrize(
    "option",
    [
        "--write=out",
        "--read=out/sub",
        "--input=out/sub/file",
        "-vout:/out",
        "--record=out/r.json",
        "--write=hop/sub",
        "--private-root=out",
    ],
)
def test_a_link_out_of_the_workspace_is_refused(cloche, outside, option):
    cloche.sh("ln -s ../outside out; ln -s out hop", "-C", ".")
    message = cloche.refused("run", "-C", ".", option, "true")
    assert "out of the workspace" in message and f"name that: {outside}" in message
    cloche.run("-C", ".", option.replace("out", str(outside), 1).replace("hop", str(outside)), "true")


@pytest.mark.parametrize("target", ["..", "/"])
def test_a_link_to_above_the_workspace_is_refused(cloche, target):
    (cloche.dir / "out").symlink_to(target)
    assert "out of the workspace" in cloche.refused("run", "-C", ".", "--write", "out", "true")


def test_dots_behind_a_link_are_judged_too(cloche, outside):
    (cloche.dir / "out").symlink_to(outside / "sub")
    assert "out of the workspace" in cloche.refused("run", "-C", ".", "--write", "out/..", "true")
    cloche.mkdir("real")
    cloche.run("-C", ".", "--write", "real/../../outside", "true")


def test_a_link_out_of_a_writable_grant_is_refused(cloche, outside):
    cloche.sh(f"ln -s {outside} {cloche.dir}/logs", "--write", ".")
    assert "out of a writable grant" in cloche.refused("run", "--write", ".", "--read", "logs", "true")


def test_a_link_within_the_workspace_works(cloche):
    cloche.mkdir("builds/debug")
    (cloche.dir / "out").symlink_to("builds/debug")
    cloche.sh("touch out/new", "-C", ".", "--profile=strict", "--write", "out", "--record", "out/record.json")
    assert sorted(path.name for path in (cloche.dir / "builds/debug").iterdir()) == ["new", "record.json"]


@pytest.mark.parametrize(
    ("target", "options"),
    [
        (".git", "--write link"),
        (".git/hooks", "--write link"),
        (".git", "-v link:/git"),
        (".git", "--record link/config"),
        (".git", "--profile restricted --read link"),
        (".env", "--read link"),
        ("a/.npmrc", "--read link"),
        ("a/b", "--mask a --read link"),
        ("a/b", "--read a --write link"),
        ("ci.json", "--spec ci.json --write link"),
        (".", "--profile strict --write link"),
    ],
)
def test_a_link_lifts_no_rule(cloche, target, options):
    cloche.host("git", "init", "-q")
    for name, content in (".env", "A=1"), ("a/.npmrc", "_auth=abc"), ("a/b/file", ""), ("ci.json", "{}"):
        cloche.write(name, content)
    (cloche.dir / "link").symlink_to(target)
    assert "if you mean its target" in cloche.refused("run", "-C", ".", *options.split(), "true")
    cloche.run("-C", ".", *options.replace("link", target).split(), "true")


def test_a_launch_cannot_rewrite_its_own_files(cloche):
    relay = {
        "secret": "API_KEY",
        "upstream": "http://127.0.0.1:9",
        "url_variable": "URL",
        "routes": ["GET /"],
    }
    relay["header"] = "Authorization: Bearer {secret}"
    options = [
        "--spec",
        "ci/ci.json",
        "--secret",
        f"API_KEY=file:{cloche.write(cloche.tmp / 'key', 'made-up')}",
    ]
    cloche.write("ci/relay.json", json.dumps(relay))
    cloche.write("ci/ci.json", json.dumps({"workspace": "..", "relays": ["relay.json"]}))
    script = "find ci -type f -writable; mv ci aside; rm ci/ci.json; true"
    assert cloche.sh(script, *options).stdout == ""
    assert cloche.sh(script, *options, "--write", "ci").stdout == ""
    assert cloche.sh(script, *options, "--write", "ci/ci.json").stdout == "ci/ci.json\n"


def test_a_launch_file_on_standard_input_is_read_only_too(cloche):
    with cloche.write("ci.json", '{"workspace": "."}').open() as file:
        cloche.sh("test -f ci.json && ! test -w ci.json", "--spec", "-", stdin=file)


def test_a_launch_file_behind_a_link_that_the_worker_could_replace_is_refused(cloche):
    cloche.write("real.json", '{"workspace": "."}')
    (cloche.dir / "ci.json").symlink_to("real.json")
    assert "could replace the link" in cloche.refused("run", "--spec", "ci.json", "true")
    cloche.run("--spec", "ci.json", "--profile=strict", "true")


def test_a_job_cannot_rewrite_the_jobs_file(cloche):
    job = {"workspace": ".", "program": "sh", "args": ["-c", "test -f jobs.jsonl && ! test -w jobs.jsonl"]}
    cloche.write("jobs.jsonl", json.dumps(job))
    cloche("batch", "jobs.jsonl", "--out", "results")


@pytest.mark.parametrize("command", ["batch launch.json", "dataset --materializer launch.json"])
def test_a_link_leads_no_output_out_of_the_workspace(cloche, outside, command):
    cloche.write("launch.json", json.dumps({"workspace": ".", "program": "true"}))
    (cloche.dir / "out").symlink_to(outside)
    assert "out of the workspace" in cloche.refused(*command.split(), "--out", "out/new")
    assert [path.name for path in outside.iterdir()] == ["sub"]


SOURCES = ["--env-file={}", "--secret=API_TOKEN=file:{}", "--secrets-file={}"]


@pytest.mark.parametrize("option", [*SOURCES, "--spec={}"])
def test_a_link_leads_no_source_out_of_the_workspace(cloche, outside, option):
    target = cloche.write(outside / "source", "{}" if "spec" in option else "API_TOKEN=made-up-value")
    (cloche.dir / "link").symlink_to(target)
    launch = ["-C", ".", "--profile=strict"]
    assert f"name that: {target}" in cloche.refused("run", *launch, option.format("link"), "true")
    cloche.run(*launch, option.format(target), "true")


@pytest.mark.parametrize("option", SOURCES)
def test_a_link_leads_no_source_under_a_mask(cloche, option):
    for name in ".env.production", "settings":
        cloche.write(name, "API_TOKEN=made-up-value")
        (cloche.dir / f"to{name}").symlink_to(name)
    assert "hidden" in cloche.refused("run", "-C", ".", option.format("to.env.production"), "true")
    assert cloche.run("-C", ".", option.format("tosettings"), "cat", "settings").stdout == ""


@pytest.mark.parametrize("option", [*SOURCES, "--spec={}"])
def test_dots_behind_a_link_lead_no_source_out_of_the_workspace(cloche, outside, option):
    cloche.write(outside / "source", "{}" if "spec" in option else "API_TOKEN=made-up-value")
    (cloche.dir / "out").symlink_to(outside / "sub")
    assert f": {outside}" in cloche.refused("run", "-C", ".", option.format("out/../source"), "true")
    cloche.run("-C", ".", option.format("../outside/source"), "true")


def test_the_library_judges_a_secrets_file_too(cloche, outside):
    (cloche.dir / "link").symlink_to(cloche.write(outside / "token", "made-up-value"))
    launch = [
        cloche.build / "tests/c/launch/through-library",
        "run",
        "--workspace=.",
        "--secret=TOKEN=file:link",
    ]
    assert "out of the workspace" in cloche.host(*launch, "--", "true", status=125).stderr


@pytest.mark.parametrize("option", [*SOURCES, "--spec={}"])
@pytest.mark.parametrize("replaced", [False, True])
def test_a_link_that_is_swapped_after_the_read_is_refused(cloche, outside, option, replaced):
    target = cloche.write(outside / "source", "{}" if "spec" in option else "API_TOKEN=made-up-value")
    (cloche.dir / "link").symlink_to(target)
    running, gate = start_held(cloche, "run", "-C", ".", option.format("link"))
    with gate:
        (cloche.dir / "link").unlink()
        if replaced:
            cloche.write("link", target.read_text())
    assert f"name it: {target}" in running.wait(125).stderr


@pytest.mark.parametrize("option", SOURCES)
@pytest.mark.parametrize("change", ["rm real", "cp real new; mv new real", "ln -sf file ../outside/sub/link"])
def test_a_source_may_be_removed_or_saved_anew_or_rotated_out_of_reach(cloche, outside, option, change):
    rotates = change.startswith("ln")
    real = cloche.write(outside / "real" if rotates else "real", "API_TOKEN=made-up-value")
    (outside / "sub/link").symlink_to(real)
    running, gate = start_held(cloche, "run", "-C", ".", option.format(outside / "sub/link"))
    with gate:
        subprocess.run(change, shell=True, check=True, cwd=cloche.dir)
    running.wait(0)


@pytest.mark.parametrize("option", SOURCES)
@pytest.mark.parametrize("path", ["/dev/stdin", "/dev/fd/3"])
def test_a_source_may_be_a_pipe(cloche, option, path):
    launch = f"{cloche.path} run -C . {option.format(path)} sh -c 'test -n \"$API_TOKEN\"'"
    cloche.host("sh", "-c", f"echo API_TOKEN=made-up-value | {launch} 3<&0")
