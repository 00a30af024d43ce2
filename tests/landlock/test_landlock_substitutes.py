"""stat shows a masked or filtered file as the host has it, which must not mislead cp or git."""

import os

import pytest
from sandbox.test_default_masks import test_a_build_that_copies_env_files_cleans_and_rebuilds  # noqa: F401
from sandbox.test_git_commits import *  # noqa: F401, F403
from sandbox.test_git_commits import COMMIT, TOKEN
from sandbox.test_git_credentials import test_the_callers_config_is_filtered_too  # noqa: F401
from support.checkouts import GIT, git

# These need a stage.
del test_a_mask_on_request_stays_empty_in_a_stage  # noqa: F821
del test_a_stage_applies_no_emptied_file  # noqa: F821
del test_nothing_is_shown_for_a_hidden_repository  # noqa: F821


def test_the_hosts_git_still_sees_a_change_that_keeps_the_size(cloche, project):
    file = cloche.write(project / ".env", f"API_TOKEN={'x' * len(TOKEN)}\n")
    git(cloche, project, "commit", "-am", "settings")
    cloche.write(file, f"API_TOKEN={TOKEN}\n")
    # git distrusts what it has noted of a file that is as young as its index.
    os.utime(file, (1e9, 1e9))
    cloche.sh(COMMIT, "-C", project, "--write", project / ".git")
    assert git(cloche, project, "status", "--porcelain") == " M .env\n"


def test_an_untracked_masked_file_does_not_stop_git_add(cloche, project):
    cloche.write(project / ".env.local", f"API_TOKEN={TOKEN}\n")
    cloche.sh(f"git add --all && {GIT} commit -qm all", "-C", project, "--write", project / ".git")
    assert git(cloche, project, "show", ":.env.local") == ""


def test_git_diff_works_on_a_filled_in_file(cloche, project):
    cloche.write(project / ".env", f"tracked\nAPI_TOKEN={TOKEN}\n")
    assert cloche.sh("git diff --numstat", "-C", project).stdout == "0\t1\t.env\n"


def test_git_does_not_try_to_prune_an_unseen_worktree(cloche, project):
    git(cloche, project, "worktree", "add", "--detach", "../second")
    assert cloche.sh("git worktree prune", "-C", project, "--write", project / ".git").stderr == ""
    assert (project / ".git/worktrees/second/HEAD").exists()


@pytest.mark.parametrize("mode", ["600", "644"])
def test_an_archive_or_a_copy_of_a_masked_file_keeps_its_mode(cloche, project, mode):
    cloche.write(project / ".env.local", f"API_TOKEN={TOKEN}\n").chmod(int(mode, 8))
    script = "cp -a .env.local ~/copy && tar c .env.local | tar xpC ~ && stat -c %a ~/copy ~/.env.local"
    assert cloche.sh(script, "-C", project).stdout.split() == [mode, mode]
