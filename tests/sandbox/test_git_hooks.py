"""A worker can change no hook and no config that the caller's git obeys."""

import pytest

from support import repositories
from support.checkouts import git
from support.repositories import writable_files

project, worktree, submodule = repositories.project, repositories.worktree, repositories.submodule
pytestmark = pytest.mark.both_users


def test_an_included_config_is_read_only(cloche, project):
    cloche.write(project / "team.config", "[a]\nb = c\n")
    git(cloche, project, "config", "include.path", "../team.config")
    cloche.sh("echo x > team.config", "-C", project, status=2)


@pytest.mark.parametrize("scope", ["--local", "--global"])
@pytest.mark.parametrize("spelling", [".hooks", "{}/.hooks", ".hooks/_"])
def test_the_hooks_directory_is_read_only(cloche, project, scope, spelling):
    hooks = cloche.mkdir(project / ".hooks")
    git(cloche, project, "config", scope, "core.hooksPath", spelling.format(project))
    for write in [], ["--write", project / ".git"]:
        cloche.sh("! touch .hooks/pre-commit && ! mv .hooks aside && touch other", "-C", project, *write)
    cloche.sh("touch .hooks/pre-commit", "-C", project, "--write", hooks)


def test_hooks_are_read_only_in_worktrees_and_submodules(cloche, project, worktree, submodule):
    for folder in project, submodule:
        git(cloche, folder, "config", "core.hooksPath", f"{folder.name}-hooks")
    for workspace, hooks in (worktree, worktree / "project-hooks"), (project, submodule / "party-hooks"):
        assert writable_files(cloche, cloche.mkdir(hooks), "-C", workspace) == []


@pytest.mark.parametrize("hooks", [".hooks", "tools/git/hooks/", ".husky/_", "README/hooks"])
def test_a_missing_hooks_directory_cannot_be_made(cloche, project, hooks):
    git(cloche, project, "config", "core.hooksPath", hooks)
    cloche.run("-C", project, "--profile=strict", "true")
    cloche.host(cloche.path, "plan", "-C", project, "true")
    assert sorted(path.name for path in project.iterdir()) == [".git", "README"]
    top = hooks.split("/")[0]
    plant = f"mv {top} aside; mkdir -p {hooks}; ! touch {hooks}/pre-commit && touch other && rm other"
    cloche.sh(plant, "-C", project)
    assert (project / top).stat().st_uid == project.stat().st_uid
    assert git(cloche, project, "status", "--porcelain") == ""


def test_no_hooks_directory_is_made_where_the_worker_could_not(cloche, project):
    for hooks in "../outside", ".git/more", "/dev/null":
        git(cloche, project, "config", "core.hooksPath", hooks)
        cloche.sh("echo >/dev/null", "-C", project)
    assert not (cloche.dir / "outside").exists() and not (project / ".git/more").exists()


@pytest.mark.parametrize("link", ["../scripts .git/hooks", "../../scripts/pre-commit .git/hooks/pre-commit"])
def test_what_a_hook_links_to_is_read_only(cloche, project, link):
    hook = cloche.write(project / "scripts/pre-commit", "true")
    cloche.host(
        "sh", "-c", f"rm -rf .git/hooks; mkdir -p $(dirname {link.split()[1]}); ln -s {link}", cwd=project
    )
    cloche.sh(f"! touch {hook} && ! mv scripts aside", "-C", project)
    cloche.sh(f"touch {hook}", "-C", project, "--write", hook)


@pytest.mark.parametrize(
    "setup",
    [
        "git config core.hooksPath tools/link",
        "rm -rf .git/hooks; ln -s ../tools/link .git/hooks",
        "mkdir -p .git/hooks; ln -s ../../tools/link/pre-commit .git/hooks",
        "mkdir own; ln -s ../tools/link/pre-commit own; git config core.hooksPath own",
        "touch scripts/config; git config include.path ../tools/link/config",
    ],
)
def test_a_replaceable_link_on_the_way_to_the_hooks_is_refused(cloche, project, setup):
    cloche.write(project / "scripts/pre-commit", "true")
    cloche.host("sh", "-c", f"mkdir tools; ln -s ../scripts tools/link; {setup}", cwd=project)
    assert f"--write {project}/tools" in cloche.refused("run", "-C", project, "true")
    for option in f"--write={project}/tools", "--profile=strict":
        cloche.run("-C", project, option, "true")


def test_what_a_hook_in_the_named_directory_links_to_is_read_only(cloche, project):
    hook = cloche.write(project / "scripts/pre-commit", "true")
    setup = "mkdir own; ln -s ../scripts/pre-commit own; git config core.hooksPath own"
    cloche.host("sh", "-c", setup, cwd=project)
    cloche.sh(f"! touch {hook} && ! mv scripts aside && touch scripts/other", "-C", project)


@pytest.mark.parametrize(
    "setup",
    [
        "mkdir -p .git/hooks; ln -s ../../scripts/pre-commit .git/hooks",
        "rm -rf .git/hooks; ln -s ../scripts .git/hooks",
        "mkdir own; ln -s ../scripts/pre-commit own; git config core.hooksPath own",
        "ln -s ../scripts/pre-commit .git/team; git config include.path team",
    ],
)
def test_the_missing_target_of_a_link_that_git_obeys_cannot_be_made(cloche, project, setup):
    cloche.host("sh", "-c", setup, cwd=project)
    cloche.sh("mkdir -p scripts; ! echo true > scripts/pre-commit && ! mv scripts aside", "-C", project)
    git(cloche, project, "commit", "--allow-empty", "-m", "what holds the place is no hook")


def test_links_among_the_hooks_are_fine(cloche, project):
    cloche.write(project / "hooks/pre-commit", "true")
    setup = "rm -rf .git/hooks; ln -s ../hooks .git/hooks; ln -s pre-commit hooks/pre-push"
    cloche.host("sh", "-c", setup, cwd=project)
    cloche.sh("! rm hooks/pre-push", "-C", project)


def test_an_included_config_is_read_only_even_if_missing_or_empty(cloche, project):
    git(cloche, project, "config", "include.path", "../team.config")
    for _ in range(2):
        cloche.sh("! touch team.config", "-C", project)
    cloche.sh("touch team.config", "-C", project, "--write", project / "team.config")
