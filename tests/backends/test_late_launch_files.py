"""A worker cannot make a launch file or presets where the host has removed them."""

import json

import pytest

from support.checkouts import GIT, checkout, git
from support.gate import start_held
from support.shell import Shell

RELAY = {
    "secret": "KEY",
    "upstream": "http://127.0.0.1:9",
    "url_variable": "URL",
    "routes": ["GET /"],
    "header": "Authorization: Bearer {secret}",
}
LAUNCH = "ci/files/launch.json"


@pytest.fixture
def project(cloche):
    cloche.write(f"project/{LAUNCH}", "{}")
    return cloche.dir / "project"


def stays_closed(shell, backend, path, file=None):
    if backend != "--backend=landlock":
        shell.comes_to(f"test -e {path} && ! test -w {path} && echo back", "back\n")
    shell.cannot(f"mkdir -p $(dirname {file or path}); echo own >{file or path}")
    shell.cannot("mv ci aside && mv aside ci")


def is_gone(project, backend, path):
    """On Landlock the worker has made the folders above it."""
    return not (project / (path if backend == "--backend=landlock" else "ci")).exists()


@pytest.mark.both_users
@pytest.mark.parametrize("kind", ["launch", "relay", "presets"])
def test_a_removed_launch_file_cannot_be_made_anew(cloche, backend, project, kind):
    cloche.write(project / "ci/files/relay.json", json.dumps(RELAY))
    cloche.env.update(
        XDG_CONFIG_HOME=str(project / "ci" if kind == "presets" else cloche.home), KEY="made-up"
    )
    cases: dict[str, tuple[str, list[str]]] = {
        "launch": (LAUNCH, [f"--spec=project/{LAUNCH}"]),
        "relay": ("ci/files/relay.json", ["--relay=project/ci/files/relay.json", "--secret=KEY"]),
        "presets": ("ci/cloche/presets", []),
    }
    path, options = cases[kind]
    shell = Shell(cloche, project, backend, *options)
    for removal in f"rm -r {path}", f"mv {path} moved", "mv ci old":
        shell.on_host(f"test ! -e {path} || {removal}")
        stays_closed(shell, backend, path, f"{path}/dev.json" if kind == "presets" else None)
    shell.running.wait()
    assert is_gone(project, backend, path)


def test_a_removed_jobs_file_cannot_be_made_anew(cloche, project):
    script = "touch started; until test -e removed && test -e jobs; do sleep 0.01; done; ! echo own >jobs"
    job = {"workspace": ".", "program": "sh", "args": ["-c", script], "timeout": "10s"}
    cloche.write(project / "jobs", json.dumps(job))
    batch = cloche.start("batch", "jobs", "--out=../results", cwd=project)
    cloche.host("sh", "-c", "until test -e started; do sleep 0.01; done; rm jobs; touch removed", cwd=project)
    batch.wait()


def test_a_file_that_goes_as_soon_as_it_is_read_cannot_be_made_anew(cloche, project):
    script = f"until test -e {LAUNCH} && ! test -w {LAUNCH}; do sleep 0.01; done"
    wrapper = cloche.write("wait", f"#!/bin/sh\n{script}\n", 0o755)
    options = "-C", project, "--spec", project / LAUNCH, "--exec-wrapper", wrapper, "--exec-killer=/bin/false"
    running, gate = start_held(cloche, "run", *options)
    (project / LAUNCH).unlink()
    gate.close()
    running.wait()
    assert not (project / LAUNCH).exists()


def test_a_temporary_launch_file_can_go_while_git_is_at_work(cloche, backend):
    project = checkout(cloche, "project")
    shell = Shell(cloche, project, backend, "--spec", cloche.write(project / LAUNCH, "{}"))
    shell.on_host("touch .git/index.lock; rm -r ci")
    stays_closed(shell, backend, LAUNCH)
    shell.running.wait()
    assert is_gone(project, backend, LAUNCH)


def test_the_host_can_save_a_launch_file(cloche, backend, project):
    shell = Shell(cloche, project, backend, "--spec", project / LAUNCH)
    shell.on_host(f"rm {LAUNCH}")
    stays_closed(shell, backend, LAUNCH)
    for number, step in enumerate(["true", f"mv {LAUNCH} backup", f"rm {LAUNCH}"]):
        shell.on_host(f"{step}; echo {number} >{LAUNCH}")
        shell.comes_to(f"test -w {LAUNCH} || cat {LAUNCH}", f"{number}\n")
    shell.running.wait()
    assert (project / LAUNCH).read_text() == "2\n"


def test_nothing_comes_back_where_the_worker_cannot_write(cloche, backend, project):
    """The second file comes back, and so the first would have by then."""
    other = cloche.write(project / "open/launch.json", "{}")
    options = "--spec", project / LAUNCH, "--spec", other, "--read", project / "ci"
    shell = Shell(cloche, project, backend, *options)
    shell.on_host(f"rm {LAUNCH} {other}")
    stays_closed(shell, backend, "open/launch.json")
    assert not (project / LAUNCH).exists()


def test_git_can_switch_a_launch_file_but_not_remove_it(cloche, backend):
    project = checkout(cloche, "project")
    cloche.write(project / LAUNCH, "{}")
    script = f"""git branch without; git add ci; {GIT} commit -qm a; git branch other
        echo >>{LAUNCH}; {GIT} commit -qam b"""
    cloche.host("sh", "-ec", script, cwd=project)
    shell = Shell(cloche, project, backend, "--spec", project / LAUNCH)
    shell.on_host("git remote add a https://me:made-up@example.com/a")
    shell.comes_to("git config remote.a.url", "https://example.com/a\n")
    git(cloche, project, "switch", "other")
    shell.comes_to(f"test -w {LAUNCH} || cat {LAUNCH}", "{}")
    git(cloche, project, "switch", "without")
    shell.running.expect(f"cannot keep {project / LAUNCH} read-only, which Cloche obeys", "stderr")
    shell.running.wait(125)
    git(cloche, project, "switch", "main")
