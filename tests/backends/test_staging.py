"""A stage is the same on every back end."""

import pytest

from support.layers import snapshot, staged


@pytest.mark.both_users
def test_a_stage_keeps_the_changes(cloche, backend):
    project = cloche.write("project/folder/file", "old\n").parents[1]
    cloche.write(project / ".env", "TOKEN=made-up-value\n")
    before = snapshot(project)
    rename = "python3 -c \"import os; os.rename('folder', 'renamed')\""
    assert staged(cloche, project, f"echo new >>folder/file; {rename}; cat .env", backend) == ""
    assert staged(cloche, project, "ls; cat renamed/file") == "renamed\nold\nnew\n"
    assert snapshot(project) == before
