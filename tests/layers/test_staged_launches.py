"""What a worker with --stage finds, and that the workspace stays as it is."""

import json
import os
import socket

import pytest

from support.batches import Batch, script
from support.layers import snapshot, staged, stages
from support.named import await_end
from support.processes import descendants

CHANGES = "echo more >>changed; rm removed; echo new >new; rm -r folder; mkdir folder; chmod 600 kept"
LOOK = "find . -mindepth 1 | sort; cat changed; stat -c %a kept"
CHANGED = "./changed\n./folder\n./kept\n./new\nchanged\nmore\n600\n"


@pytest.mark.both_users
def test_a_later_launch_goes_on_and_the_workspace_stays(cloche, project):
    before = snapshot(project)
    assert staged(cloche, project, f"{CHANGES}; {LOOK}") == CHANGED
    assert staged(cloche, project, LOOK, cwd=cloche.home) == CHANGED
    assert snapshot(project) == before


@pytest.mark.as_root
@pytest.mark.parametrize("chosen", [[], ["--user=4321:4321"]])
def test_root_stages_another_users_workspace(cloche, project, chosen):
    cloche.write(project / "folder/inner/.env", "TOKEN=made-up\n")
    cloche.host("chown", "-R", "4321:4321", project)
    before = snapshot(project)
    assert (
        staged(cloche, project, "echo 1 >>folder/inner/file; echo 2 >new; cat folder/inner/.env", *chosen)
        == ""
    )
    assert staged(cloche, project, "cat folder/inner/file new") == "folder/inner/file\n1\n2\n"
    assert snapshot(project) == before


def test_several_stages_lie_over_one_workspace_at_once(cloche, project):
    waiting = "echo $0 >changed; echo ready; read line; cat changed"
    workers = [
        cloche.start("run", "-C", project, "--stage", name, "sh", "-c", waiting, name) for name in "abc"
    ]
    for worker in workers:
        worker.expect("ready")
    assert [worker.wait().stdout for worker in workers] == ["ready\na\n", "ready\nb\n", "ready\nc\n"]


def test_a_stage_has_one_worker_at_a_time_and_outlasts_a_killed_one(cloche, project):
    first = cloche.start(
        "run", "-C", project, "--stage=try", "sh", "-c", "echo saved >new; echo ready; read line"
    )
    first.expect("ready")
    assert "try" in cloche.refused("run", "-C", project, "--stage=try", "true")
    processes = descendants(first.pid)
    first.close()
    await_end(processes)
    assert staged(cloche, project, "cat new") == "saved\n"


@pytest.mark.both_users
@pytest.mark.parametrize(
    "grant, path",
    [
        ("--write={0}/folder", "folder/other"),
        ("--write={0}/folder/other", "folder/other"),
        ("--write={0}/..", "folder/other"),
        ("--volume={0}:/second", "/second/folder/other"),
        ("--volume={0}/folder:/second", "/second/other"),
        ("--volume={0}/..:/second", "/second/project/folder/other"),
    ],
)
def test_no_grant_leads_around_the_stage(cloche, project, grant, path):
    before = snapshot(project)
    assert (
        staged(cloche, project, f"echo staged >{path}; cat folder/other", grant.format(project)) == "staged\n"
    )
    assert snapshot(project) == before


def test_a_grant_outside_the_workspace_is_written_as_usual(cloche, project):
    staged(cloche, project, "echo direct >../beside", "--write", project.parent)
    assert (project.parent / "beside").read_text() == "direct\n"


def test_read_only_grants_hold_and_show_the_stage(cloche, project):
    staged(cloche, project, "echo staged >folder/other")
    for option in f"--read={project}/folder", "--profile=strict":
        assert staged(cloche, project, "! touch folder/new || exit 1; cat folder/other", option) == "staged\n"


def test_a_granted_socket_leads_to_the_hosts_server(cloche, project):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(project / "socket"))
        server.listen()
        cloche.user.own(project / "socket")
        connect = "python3 -c \"import socket; socket.socket(socket.AF_UNIX).connect('socket')\""
        staged(cloche, project, connect, "--write", project / "socket")
        staged(cloche, project, connect, status=1)


def test_the_program_and_its_directory_may_be_the_stages_own(cloche, project):
    staged(cloche, project, "mkdir made; printf '#!/bin/sh\\npwd\\n' >made/tool; chmod +x made/tool")
    run = ["-C", project, "--stage=try", "--record=record.json"]
    assert cloche.run(*run, "-w", project / "made", project / "made/tool").stdout == f"{project}/made\n"
    assert cloche.record()["launch"]["stage"] == "try"
    assert "cannot run" in cloche.run(*run, project / "made/none", status=127).stderr


def test_the_workspace_may_hold_cloches_own_folder(cloche, project):
    inside = {"CLOCHE_HOME": project / "state"}
    staged(cloche, project, "echo new >new", env=inside)
    assert staged(cloche, project, "cat new; ls -A state", env=inside) == "new\n"


def test_a_named_sandbox_has_its_stage_until_it_stops(cloche, project, sandboxes):
    before = snapshot(project)
    sandboxes.start("-C", project, "--stage=try")
    sandboxes.sh(CHANGES)
    assert sandboxes.sh(LOOK).stdout == CHANGED
    cloche.refused("run", "-C", project, "--stage=try", "true")
    cloche("stop", "dev")
    assert staged(cloche, project, LOOK) == CHANGED
    assert snapshot(project) == before


def test_a_named_sandboxs_stage_is_scanned_for_the_secrets_of_every_command(cloche, project, sandboxes):
    values = {"OWN": "open-sesame-41", "FIRST_TOKEN": "open-sesame-42", "SECOND_TOKEN": "open-sesame-43"}
    sandboxes.start("-C", project, "--stage=try", "--secret=OWN", env=values)
    sandboxes.sh("echo $OWN >own; echo $FIRST_TOKEN >first", "-e", "FIRST_TOKEN", env=values)
    sandboxes.sh("echo $SECOND_TOKEN >second; echo harmless >other", "-e", "SECOND_TOKEN", env=values)
    cloche("stop", "dev")
    result = cloche("stage", "diff", "try")
    assert "harmless" in result.stdout and "open-sesame" not in result.stdout
    assert all(name in result.stdout + result.stderr for name in ("own", "first", "second"))


def test_a_stage_does_not_stop_the_callers_tools(cloche, project):
    staged(cloche, project, CHANGES)
    cloche.host("sh", "-ec", "du -s .local; rm -r .local", cwd=cloche.home)


def test_cloches_own_folder_may_lie_behind_a_link(cloche, project):
    cloche.host("ln", "-s", cloche.mkdir("state"), "link")
    staged(cloche, project, "echo new >new", env={"CLOCHE_HOME": cloche.dir / "link"})
    assert staged(cloche, project, "cat new", env={"CLOCHE_HOME": cloche.dir / "state"}) == "new\n"


def test_the_jobs_of_a_batch_take_turns_on_a_stage(cloche, project):
    before = snapshot(project)
    jobs = [
        script(f"job{n}", f"echo {n} >>count", workspace=str(project), stage="ab"[n % 2]) for n in range(20)
    ]
    Batch(cloche, "-j4").write(*jobs).run()
    for first, name in enumerate("ab"):
        assert staged(cloche, project, "cat count", name=name).split() == [
            str(n) for n in range(first, 20, 2)
        ]
    assert snapshot(project) == before


def test_the_stage_is_part_of_the_identity(cloche, project):
    options = [[], ["--stage=a"], ["--stage=b"]]
    assert len({cloche.plan("-C", project, *option, "true")["identity"] for option in options}) == 3
    assert stages(cloche) == []
    cloche.write("launch.json", json.dumps({"workspace": "project", "stage": "a", "program": "true"}))
    assert cloche.plan("--spec=launch.json") == cloche.plan("-C", project, "--stage=a", "true")


@pytest.mark.parametrize(
    "options, cause", [([], "name one with -C"), (["-C", ".", "--profile=trusted"], "has no sandbox")]
)
def test_a_stage_needs_a_workspace_and_a_sandbox(cloche, options, cause):
    assert cause in cloche.refused("run", "--stage=try", *options, "true")


OVERLAY = "mkdir l u w; mount -t overlay -o lowerdir=l,upperdir=u,workdir=w,userxattr none state"


@pytest.mark.parametrize(
    "setup, cause",
    [
        ("mount -t tmpfs none project/folder", "a file system is mounted below it, on {}/folder"),
        ("mount -t ramfs none state", "its file system has no extended attributes"),
        (OVERLAY, "no overlay itself"),
    ],
)
def test_a_stage_that_cannot_be_built_is_refused_with_the_cause(cloche, project, setup, cause):
    """Each set-up changes only namespaces of its own."""
    state = cloche.mkdir("state")
    commands = f'{setup}; "$0" run -C project --stage=try touch new; echo $?; ls state/stages'
    host = ["unshare", "--map-root-user", "--mount", "sh", "-c", commands, cloche.path]
    result = cloche.host(*host, env={"CLOCHE_HOME": state}, status=None)
    assert result.stdout == "125\n"
    assert cause.format(project) in result.stderr
    assert not (project / "new").exists()


def test_a_checkout_of_another_group_is_refused(cloche, project):
    if os.getuid() != 0:
        pytest.skip("the tests are not run as root")
    for path in project, *project.rglob("*"):
        os.chown(path, -1, 4321)
    assert ":4321, and the kernel takes only" in cloche.refused("run", "-C", project, "--stage=try", "true")
    assert stages(cloche) == []


def test_a_batch_on_slurm_is_refused_before_any_job_is_submitted(cloche, project):
    cloche.env["SLURM_CONF"] = str(cloche.write("slurm.conf"))
    batch = Batch(cloche, "--engine=slurm").write(
        script("plain", "true"), script("staged", "true", workspace=str(project), stage="try")
    )
    assert "a job on Slurm cannot have a stage" in batch.run(status=125).stderr
    assert stages(cloche) == []
