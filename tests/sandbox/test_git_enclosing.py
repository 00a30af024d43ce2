"""A grant inside a checkout has the guards that the checkout's config asks for."""

import os

import pytest
from support.checkouts import GIT, checkout, git

pytestmark = pytest.mark.both_users

TOKEN = "c4nary-0f-the-repository"
COMMIT = f"{GIT} commit -q --allow-empty -m second"


@pytest.fixture
def project(cloche):
    return checkout(cloche, "project", files=("README", "web/index"))


@pytest.mark.parametrize("grant", ["-C", "--write"])
@pytest.mark.parametrize("scope", ["--local", "--global", "--worktree"])
def test_the_hooks_are_read_only(cloche, project, grant, scope):
    web = project / "web"
    git(cloche, project, "config", "extensions.worktreeConfig", "true")
    git(cloche, project, "config", scope, "core.hooksPath", "web/.husky/_")
    cloche.sh(f"cd {web} && ! mkdir -p .husky/_ && ! mv .husky aside && touch other", grant, web)
    cloche.sh(f"mkdir {web}/.husky/_", grant, web, "--write", web / ".husky")


def test_a_nearer_repository_lifts_nothing(cloche, project):
    git(cloche, project, "config", "core.hooksPath", "web/app/hooks")
    git(cloche, project, "init", "web")
    cloche.sh("test -d hooks && ! touch hooks/pre-commit", "-C", cloche.mkdir(project / "web/app"))


def test_a_linked_worktree_obeys_the_shared_config(cloche, project):
    git(cloche, project, "worktree", "add", "../linked")
    git(cloche, project, "config", "core.hooksPath", "web/hooks")
    script = f"test -d hooks && ! touch hooks/pre-commit && test ! -e {project}"
    cloche.sh(script, "-C", cloche.dir / "linked/web")


def test_what_a_hook_links_to_is_read_only(cloche, project):
    cloche.host("ln", "-s", "../../web/index", project / ".git/hooks/pre-commit")
    cloche.sh("echo x >index", "-C", project / "web", status=2)


def test_credentials_are_hidden_and_nothing_else_appears(cloche, project):
    web = project / "web"
    cloche.write(web / "included", f"[a]\nb = kept\n[http]\nextraheader = {TOKEN}\n")
    store = cloche.write(web / "store", TOKEN)
    git(cloche, project, "config", "include.path", "../web/included")
    git(cloche, project, "config", "credential.helper", f"store --file {store}")
    shown = cloche.sh("cat included store && ! echo >>included && ls -A ..", "-C", web).stdout
    assert shown == '[a]\n\tb = "kept"\nweb\n'
    assert cloche.run("-v", f"{store}:/store:ro", "cat", "/store").stdout == ""
    assert cloche.run("-C", web, "--read", store, "cat", store).stdout == TOKEN


@pytest.mark.parametrize("shows_git", [False, True])
def test_an_absent_submodule_takes_no_repository(cloche, project, shows_git):
    git(cloche, project, "submodule", "add", checkout(cloche, "library"), "web/library")
    git(cloche, project, "submodule", "deinit", "--force", "--all")
    grant = ["--read", project / ".git"] if shows_git else []
    cloche.sh("! mkdir library/.git", "-C", project / "web", *grant)


def test_commits_work_in_a_checkout_inside_another(cloche, project):
    git(cloche, project, "submodule", "add", checkout(cloche, "library"), "web/library")
    git(cloche, project, "worktree", "add", "web/linked")
    git(cloche, project, "init", "web/nested")
    for name in "library", "linked", "nested":
        cloche.sh(COMMIT, "-C", project / "web" / name, "--write", project / "web" / name / ".git")


@pytest.mark.as_root
def test_a_strangers_repository_is_not_obeyed(cloche, project):
    git(cloche, project, "config", "core.hooksPath", "web/hooks")
    os.chown(project / ".git", 54321, 54321)
    cloche.sh("test ! -e hooks", "-C", project / "web")


def test_a_locked_repository_around_the_workspace_is_no_obstacle(cloche, project):
    (project / ".git").chmod(0)
    assert cloche.run("-C", project / "web", "ls").stdout == "index\n"
    (project / ".git").chmod(0o700)
