"""Git works in a stage without --write .git."""

import pytest

from support.checkouts import GIT, checkout, git
from support.layers import snapshot, staged

FILES = ("README", "src/deep/main.c")
WORK = f"""
git() {{ command {GIT} "$@" >/dev/null; }}
git checkout -b topic; echo new >new; git add new; git commit -m topic
git checkout -; git mv src lib; git commit -m moved
echo edit >>README; git stash
git rebase HEAD topic; git stash pop; git gc; git fsck; git config user.name Worker
"""
STATE = "git log --format=%s; git status --short; git ls-files"
WORKED = "topic\nmoved\nfirst\n M README\nREADME\nlib/deep/main.c\nnew\n"
PASSWORD = "made-up-password"


@pytest.fixture(params=["checkout", "worktree", "submodule"])
def workspace(request, cloche):
    main = checkout(cloche, "main", files=FILES)
    if request.param == "worktree":
        git(cloche, main, "worktree", "add", "../linked")
        return cloche.dir / "linked"
    if request.param == "submodule":
        git(cloche, checkout(cloche, "outer"), "submodule", "add", main, "inner")
        return cloche.dir / "outer/inner"
    return main


@pytest.mark.both_users
def test_git_works_and_changes_nothing_on_the_host(cloche, workspace):
    before = snapshot(cloche.dir)
    staged(cloche, workspace, WORK)
    assert staged(cloche, workspace, STATE) == WORKED
    assert snapshot(cloche.dir) == before


def test_git_works_in_a_submodule_of_the_workspace(cloche):
    outer = checkout(cloche, "outer")
    git(cloche, outer, "submodule", "add", checkout(cloche, "main", files=FILES), "inner")
    before = snapshot(cloche.dir)
    assert staged(cloche, outer, f"(cd inner; {WORK}); git add inner; cd inner; {STATE}") == WORKED
    assert snapshot(cloche.dir) == before


def test_storing_an_object_again_copies_no_pack(cloche):
    main = checkout(cloche, "main")
    git(cloche, main, "gc")
    staged(cloche, main, f"cp README twin; git add twin; {GIT} commit -m twin; git fsck")
    assert list(cloche.home.rglob("twin")) != []
    assert list(cloche.home.rglob("*.pack")) == []


def test_gc_keeps_the_worktrees_that_are_out_of_sight(cloche):
    main = checkout(cloche, "main")
    git(cloche, main, "worktree", "add", "../linked")
    assert staged(cloche, main, "git worktree prune; ls .git/worktrees") == "linked\n"


@pytest.mark.both_users
@pytest.mark.parametrize("granted", [False, True])
def test_credentials_stay_filtered_in_files_that_git_can_write(cloche, workspace, granted):
    url = f"https://user:{PASSWORD}@example.org/repository"
    git(cloche, workspace, "remote", "add", "private", url)
    git(cloche, workspace, "update-ref", "-m", f"pull {url}", "refs/heads/pulled", "HEAD")
    grant = ["--write", workspace / ".git"] if granted else []
    script = f"{WORK}\ngit branch -f pulled HEAD; command git config remote.private.url\n"
    script += "cd $(command git rev-parse --git-common-dir)"
    output = staged(cloche, workspace, f"{script}; cat config logs/refs/heads/pulled", *grant)
    assert output.count("https://example.org/repository") == 3
    assert PASSWORD not in output


def test_hooks_that_are_missing_are_not_made_in_the_workspace(cloche):
    main = checkout(cloche, "main")
    git(cloche, main, "config", "core.hooksPath", ".hooks")
    git(cloche, main, "config", "include.path", "../.settings")
    before = snapshot(main)
    staged(cloche, main, "mkdir .hooks; touch .hooks/pre-commit .settings")
    assert snapshot(main) == before


def test_a_mask_over_tracked_content_still_hides_the_repository(cloche, workspace):
    assert (
        staged(cloche, workspace, "git show HEAD:README || echo hidden", "--mask", workspace / "README")
        == "hidden\n"
    )
