"""A worker's commit never stores a tracked file as a mask or a filter shows it."""

import pytest
from support.checkouts import GIT, checkout, git

pytestmark = pytest.mark.both_users

TOKEN = "ghp_" + "a1B2c3" * 6
SECRET = f"API_TOKEN={TOKEN}\n"
COMMIT = f"echo more >>README && {GIT} commit -qam second"


def committed(cloche, project):
    return git(cloche, project, "show", "--format=", "--name-only").split()


@pytest.fixture
def project(cloche):
    return checkout(cloche, "project", files=("README", ".env", "web/.npmrc", "values"))


@pytest.mark.parametrize("name", [".env", "web/.npmrc", "values"])
def test_an_added_secret_is_left_out(cloche, project, name):
    file = cloche.write(project / name, "tracked\n" + SECRET)
    options = ["-C", project, "--write", project / ".git"]
    if name == "values":
        options += "--secret", f"VALUES=file:{file}"
    cloche.sh(f'test "$(cat {name})" = tracked && {COMMIT}', *options)
    assert committed(cloche, project) == ["README"]
    assert file.read_text() == "tracked\n" + SECRET


@pytest.mark.parametrize("name", [".env", "web/.npmrc"])
def test_other_changes_beside_a_secret_are_refused(cloche, project, name):
    cloche.write(project / name, "changed\n" + SECRET)
    options = "-C", project, "--write", project / ".git"
    assert f"cannot mask or filter {project / name}" in cloche.refused("run", *options, "true")
    assert TOKEN not in cloche.run("-C", project, "cat", name).stdout
    cloche.run(*options, "--read", project / name, "grep", "-q", TOKEN, name)


@pytest.mark.parametrize("flag", ["--skip-worktree", "--assume-unchanged"])
def test_a_file_that_git_passes_over_stays_masked(cloche, project, flag):
    cloche.write(project / ".env", SECRET)
    git(cloche, project, "update-index", flag, ".env")
    assert cloche.sh(f"cat .env && {COMMIT}", "-C", project, "--write", project / ".git").stdout == ""
    assert committed(cloche, project) == ["README"]


def test_every_writable_repository_counts(cloche, project):
    git(cloche, project, "worktree", "add", "../linked")
    linked, nested = cloche.dir / "linked", checkout(cloche, "project/build/clone", files=(".env",))
    for folder, workspace, grant in (linked, linked, ".git"), (nested, project, "build"):
        cloche.write(folder / ".env", SECRET)
        assert "a commit would" in cloche.refused(
            "run", "-C", workspace, "--write", workspace / grant, "true"
        )
        cloche.run("-C", workspace, "true")


@pytest.mark.parametrize("rest, applied", [("tracked\n", "second\n"), ("changed\n", "first\n")])
def test_a_stage_applies_no_emptied_file(cloche, project, rest, applied):
    cloche.write(project / ".env", rest + SECRET)
    assert TOKEN not in cloche.sh(f"cat .env && {COMMIT}", "-C", project, "--stage", "work").stdout
    cloche("stage", "apply", "work", cwd=project)
    assert git(cloche, project, "log", "-1", "--format=%s") == applied
    assert git(cloche, project, "show", "HEAD:.env") == "tracked\n"


def test_a_mask_on_request_stays_empty_in_a_stage(cloche, project):
    cloche.write(project / ".env", "tracked\n" + SECRET)
    assert cloche.sh("cat .env", "-C", project, "--stage", "work", "--mask", project / ".env").stdout == ""


def test_an_included_config_is_committed_as_it_is(cloche, project):
    cloche.write(project / "team.config", "[credential]\nhelper = cache\n")
    git(cloche, project, "add", "team.config")
    git(cloche, project, "commit", "--message=config")
    git(cloche, project, "config", "include.path", "../team.config")
    cloche.sh(COMMIT, "-C", project, "--write", project / ".git")
    assert committed(cloche, project) == ["README"]


def test_nothing_is_shown_for_a_hidden_repository(cloche, project):
    nested = checkout(cloche, "project/build/clone")
    options = "-C", project, "--write", project / "build", "--mask", nested / "README"
    assert cloche.run(*options, "cat", nested / "README").stdout == ""
    options = "-C", project, "--stage", "work", "--mask", project / ".git"
    cloche.write(project / ".env", "tracked\n" + SECRET)
    assert cloche.run(*options, "cat", ".env").stdout == ""


def test_a_tracked_copy_beside_a_mask_is_not_committed_empty(cloche, project):
    cloche.write(project / ".env.local", SECRET)
    cloche.write(project / ".env.local~", "old\n")
    git(cloche, project, "add", ".env.local~")
    cloche.write(project / ".env.local~", "new\n")
    assert ".env.local~" in cloche.refused("run", "-C", project, "--write", project / ".git", "true")
