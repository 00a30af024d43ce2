"""A stage is the same on every back end."""

import pytest

from support.layers import snapshot, staged
from support.processes import wait_until
from support.stages import Workspace


@pytest.mark.both_users
def test_a_stage_hides_a_file_that_the_host_creates_later(cloche, backend):
    workspace = Workspace(cloche, "mkdir folder")
    running = cloche.start(*workspace.launch("echo ready; read line; ls -A folder", backend))
    running.expect("ready")
    workspace.host("echo TOKEN=made-up-value > folder/.env")
    wait_until(lambda: workspace.left_out() == {"folder/.env": "masked"}, "the file is hidden")
    assert ".env" not in running.wait(input=b"\n").stdout
    assert workspace.diff() == ""


@pytest.mark.both_users
def test_a_stage_keeps_the_changes(cloche, backend):
    project = cloche.write("project/folder/file", "old\n").parents[1]
    cloche.write(project / ".env", "TOKEN=made-up-value\n")
    before = snapshot(project)
    rename = "python3 -c \"import os; os.rename('folder', 'renamed')\""
    assert staged(cloche, project, f"echo new >>folder/file; {rename}; cat .env", backend) == ""
    assert staged(cloche, project, "ls; cat renamed/file") == "renamed\nold\nnew\n"
    assert snapshot(project) == before
