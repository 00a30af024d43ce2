"""Covers hold on every back end, without getting in the way of the worker or of a busy host."""

import json
import os
import signal

import pytest

from support.checkouts import checkout, git
from support.processes import wait_until

SECRET = "c4nary-under-a-cover"


@pytest.mark.both_users
def test_files_can_be_renamed_into_the_parents_of_a_cover(cloche, backend):
    project = checkout(cloche, "project", files=("a/file", "b/c/file"))
    git(cloche, project, "submodule", "add", checkout(cloche, "library"), "third/party")
    key = cloche.write(project / "b/c/key", SECRET)
    script = """
import errno, os
for old, new in ("a/file", "b/moved"), ("b/moved", "b/c/moved"), ("b/c/moved", "third/party/moved"):
    os.rename(old, new)
os.link("third/party/moved", "a/link")
for parent in "b", "b/c", "third", "third/party":
    try:
        os.rename(parent, "aside")
    except OSError as error:
        print(errno.errorcode[error.errno])
"""
    assert cloche.python(script, backend, "-C", project, "--mask", key).stdout == "EBUSY\n" * 4
    assert (project / "a/link").read_text() == "tracked\n"


@pytest.mark.both_users
def test_pinning_shows_the_workspace_nowhere_else(cloche, backend):
    key = cloche.write("project/b/c/key", SECRET)
    script = """
        cut -d' ' -f5 /proc/self/mountinfo | grep '/b/c$' | while read -r point; do
            echo pinned; cat "$point/key" "/proc/1/root$point/key" "/proc/self/root$point/key"
        done; cat b/c/key"""
    assert cloche.sh(script, backend, "-C", "project", "--mask", key).stdout == "pinned\n"


CHANGES = {
    "removed": "rm a/b/key",
    "parent-removed": "rm -r a",
    "parent-becomes-a-file": "rm -r a; echo >a",
    "replaced": "cp a/b/key new; mv new a/b/key",
    "saved-with-a-backup": "mv a/b/key a/b/key~; cp a/b/key~ a/b/key",
    "becomes-a-directory": "mv a/b/key old; mkdir a/b/key; cp old a/b/key/copy",
    "renamed": "mv a/b/key other/name",
    "parent-renamed": "mv a other/a",
    "renamed-into-a-mask": "mv a/b/key private",
    "directory-renamed": "mv private other",
    "directory-becomes-a-file": "cp private/key new; rm -r private; mv new private",
}


def start_during(cloche, change, *options):
    """Stops Cloche where it opens its first pidfd: after the plan, and before the sandbox."""
    project = cloche.mkdir("project")
    for name in "a/b/key", "private/key":
        cloche.write(project / name, SECRET)
    cloche.write(project / "other/file", "shown\n")
    options = ("-C", project, "--mask", project / "a/b/key", "--mask", project / "private", *options)
    trace = cloche.write("trace")
    stopping = ["strace", "-o", trace, "--trace=pidfd_open", "--inject=pidfd_open:signal=STOP:when=1"]
    env = {"ASAN_OPTIONS": "detect_leaks=0"}  # That check cannot run under a tracer.
    running = cloche.start_host(*stopping, cloche.path, "run", *options, env=env)
    wait_until(lambda: "stopped by SIGSTOP" in trace.read_text(), "the plan is made")
    cloche.host("sh", "-ec", change, cwd=project)
    os.killpg(running.pid, signal.SIGCONT)
    return running


def launch_during(cloche, change, *options, **expected):
    return start_during(cloche, change, *options, "grep", "-rh", ".", ".").wait(**expected)


def test_a_path_that_was_away_during_the_start_is_masked_when_it_returns(cloche, backend):
    script = "echo ready; read _; while test -s a/b/key; do sleep .01; done; cat a/b/key"
    running = start_during(cloche, "rm -r a", backend, "sh", "-c", script)
    running.expect("ready\n")
    cloche.write("project/a/b/key", SECRET)
    assert running.wait(input="\n").stdout == "ready\n"


@pytest.mark.parametrize("change", CHANGES)
def test_a_path_may_change_during_the_start(cloche, backend, change):
    assert launch_during(cloche, CHANGES[change], backend).stdout == "shown\n"


@pytest.mark.parametrize("change", ["mv a/b/key new; ln -s ../../new a/b/key", "mv a new; ln -s new a"])
def test_a_link_that_appears_during_the_start_fails_the_launch(cloche, backend, change):
    assert "cannot mount on" in launch_during(cloche, change, backend, status=125).stderr


def test_a_path_may_change_while_bubblewrap_starts(cloche):
    project = cloche.mkdir("project")
    key = cloche.write(project / "a/key", SECRET)
    script = f'#!/bin/sh\n[ ! -d {project}/a ] || mv {project}/a {project}/b\nexec /usr/bin/bwrap "$@"\n'
    folder = cloche.write("bin/bwrap", script, 0o755).parent
    options = ["--backend=bwrap", "-C", project, "--mask", key]
    assert cloche.run(*options, "cat", "b/key", env={"PATH": f"{folder}:/usr/bin"}).stdout == ""
    assert os.listdir(project) == ["b"]


def test_launches_run_beside_files_that_come_and_go(cloche):
    cloche.mkdir("project")
    job = {"program": "sh", "workspace": "project", "mask": ["project/**/*.key"]}
    jobs = [
        {**job, "name": f"{n}", "args": ["-c", f"mkdir {n}; echo >{n}/a.key; ls; rm -r {n}; true"]}
        for n in range(100)
    ]
    cloche.write("jobs", "".join(json.dumps(job) + "\n" for job in jobs))
    cloche("batch", "jobs", "--out", "out", "-j4")


def test_an_unseen_worktree_is_not_pruned(cloche, backend):
    project = checkout(cloche, "project")
    git(cloche, project, "worktree", "add", "../linked")
    script = "git worktree prune && git worktree list --porcelain"
    listed = cloche.sh(script, backend, "-C", project, "--write", project / ".git").stdout
    assert "worktree /dev/unseen-worktrees/linked\n" in listed
    assert git(cloche, cloche.dir / "linked", "branch", "--show-current") == "linked\n"
