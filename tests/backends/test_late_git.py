"""What the host does with git under a running worker is guarded as it would have been at the start."""

from contextlib import closing

import pytest

from support.checkouts import GIT, checkout, git
from support.named import Sandboxes
from support.shell import SECRET, Shell

PRUNE = "git worktree prune && git -c gc.worktreePruneExpire=now gc -q --prune=now"


@pytest.fixture
def project(cloche):
    return checkout(cloche, "project")


def keeps(shell, name):
    """Waits until the worktree of this name would not be pruned."""
    shell.comes_to(f"git worktree prune -n -v 2>&1 | grep -c worktrees/{name}:", "0\n")


@pytest.mark.both_users
def test_later_worktrees_are_not_pruned(cloche, backend, project):
    git(cloche, project, "worktree", "add", "--detach", "moved")
    shell = Shell(cloche, project, backend, "--write", project / ".git")
    git(cloche, project, "worktree", "move", "moved", "../moved")
    for name in "first", "second":
        git(cloche, project, "worktree", "add", "--detach", f"../{name}")
    for name in "first", "second", "moved":
        shell.on_host(f"cd ../{name}; echo {name} >work; git add work; {GIT} commit -qm work")
        keeps(shell, name)
    assert shell.ask(PRUNE) == ""
    for name in "first", "second", "moved":
        assert git(cloche, cloche.dir / name, "show", "HEAD:work") == f"{name}\n"


def test_a_worktree_is_kept_after_the_last_one_went(cloche, backend, project):
    shell = Shell(cloche, project, backend, "--write", project / ".git")
    for _ in range(2):
        git(cloche, project, "worktree", "add", "--detach", "../linked")
        keeps(shell, "linked")
        assert shell.ask(PRUNE) == ""
        git(cloche, project, "worktree", "remove", "../linked")


def test_the_workers_own_worktrees_stay_its_own(cloche, backend, project):
    shell = Shell(cloche, project, backend, "--write", project / ".git")
    assert shell.ask('git worktree add -q --detach own && git worktree add -q --detach "$HOME/away"') == ""
    git(cloche, project, "worktree", "add", "--detach", "../linked")
    keeps(shell, "linked")
    assert shell.ask('git worktree remove own && rm -r "$HOME/away" && git worktree prune') == ""
    assert shell.ask("ls .git/worktrees") == "linked\n"


OBEYED = {
    "husky": ("git config core.hooksPath .husky/_; mkdir -p .husky/_", ".husky/_/pre-commit"),
    "missing": ("git config core.hooksPath tools/hooks", "tools/hooks/pre-commit"),
    "global": ("git config -f ../settings core.hooksPath hooks", "hooks/pre-commit"),
    "include": ("git config include.path ../more", "more"),
    "link": ("touch check; ln -s ../../check .git/hooks/pre-commit", "check"),
}


@pytest.mark.both_users
@pytest.mark.parametrize("case", OBEYED)
def test_what_git_obeys_later_becomes_read_only(cloche, backend, project, case):
    change, path = OBEYED[case]
    top = path.partition("/")[0]
    shell = Shell(cloche, project, backend, prefix=("env", f"GIT_CONFIG_GLOBAL={cloche.write('settings')}"))
    shell.on_host(change)
    shell.comes_to(f"test -e {top} && echo there", "there\n")
    shell.cannot(f": >>{path}")
    assert "busy" in shell.ask(f"mv {top} aside")
    assert shell.ask("echo own >file && rm file") == ""
    shell.running.wait()


def test_a_later_include_is_followed(cloche, backend, project):
    shell = Shell(cloche, project, backend)
    shell.on_host("touch more; git config include.path ../more")
    shell.cannot(": >>more")
    with (project / "more").open("a") as file:
        file.write(f'[core]\nhooksPath = hooks\n[remote "a"]\nurl = https://me:{SECRET}@example.com/a\n')
    shell.comes_to("git config remote.a.url", "https://example.com/a\n")
    shell.comes_to("ls -d hooks", "hooks\n")
    shell.cannot(": >>hooks/pre-commit")


@pytest.mark.parametrize(
    "change, message",
    [
        ("mkdir real; ln -s real hooks; git config core.hooksPath hooks", "could replace the link"),
        ("git config core.hooksPath .", "read-only, which git obeys"),
    ],
)
def test_the_worker_ends_if_later_hooks_cannot_be_protected(cloche, backend, project, change, message):
    shell = Shell(cloche, project, backend)
    shell.on_host(change)
    shell.running.expect(message, "stderr")
    shell.running.wait(125)


def test_hooks_that_write_names_stay_the_workers(cloche, backend, project):
    shell = Shell(cloche, project, backend, "--write", cloche.mkdir(project / "hooks"))
    assert shell.ask("touch script; ln -s script via; ln -s ../via hooks/pre-push") == ""
    shell.on_host("git config core.hooksPath hooks; touch more; git config include.path ../more")
    shell.cannot("true >>more")
    assert shell.ask("true >hooks/pre-commit && true >script") == ""


def test_the_workers_own_config_protects_nothing(cloche, backend, project):
    shell = Shell(cloche, project, backend, "--write", project / ".git")
    assert shell.ask("mkdir real; ln -s real hooks; git config core.hooksPath hooks") == ""
    git(cloche, project, "worktree", "add", "--detach", "../linked")
    keeps(shell, "linked")
    assert shell.ask(": >hooks/pre-commit") == ""


@pytest.mark.both_users
@pytest.mark.parametrize("mask", ["data", "data/key", "**/key", "later"])
def test_the_worker_ends_once_git_tracks_a_masked_file(cloche, backend, project, mask):
    cloche.write(project / "data/key", SECRET)
    shell = Shell(cloche, project, backend, f"--mask={project}/{mask}")
    shell.on_host("echo $SECRET >later; git add .")
    shell.running.expect(f"cannot keep {project}/{mask} masked: git tracks it now", "stderr")
    shell.running.wait(125)


def test_a_command_in_a_named_sandbox_is_told_why_it_ends(cloche, project):
    cloche.write(project / "key", SECRET)
    with closing(Sandboxes(cloche)) as sandboxes:
        sandboxes.start("-C", project, "--mask", project / "key")
        command = sandboxes.begin("echo ready; sleep 600")
        command.expect("ready")
        git(cloche, project, "add", "key")
        command.expect(f"cannot keep {project}/key masked: git tracks it now", "stderr")
        command.wait(125)


@pytest.mark.parametrize("mask", ["data/key", "**/key", "later"])
def test_a_mask_that_names_a_volumes_target_is_checked_too(cloche, backend, project, mask):
    cloche.write(project / "data/key", SECRET)
    shell = Shell(cloche, project, backend, f"--volume={project}:/source:ro", f"--mask=/source/{mask}")
    shell.on_host("echo $SECRET >later; git add .")
    shell.running.expect(f"cannot keep {project}/{mask} masked: git tracks it now", "stderr")
    shell.running.wait(125)


@pytest.mark.parametrize(
    "options, added",
    [
        ([], "other"),
        (["--read", "{}/.git"], "."),
        (["--mask", "{}/.git"], "."),
        (["--mask", "{}/README"], "."),
    ],
)
def test_the_hosts_commits_end_no_worker_that_gains_nothing(cloche, backend, project, options, added):
    cloche.write(project / "data/key", SECRET)
    options = [option.format(project) for option in options]
    shell = Shell(cloche, project, backend, "--profile=strict", "--mask", project / "data", *options)
    shell.on_host(f"touch other; git add {added}")
    for name in ".env.first", ".env.second":
        shell.on_host(f"echo $SECRET >{name}")
        shell.comes_to(f"cat {name}", "")
    shell.running.wait()


def test_a_worker_may_commit_its_own_match_of_a_mask(cloche, backend, project):
    shell = Shell(cloche, project, backend, "--write", project / ".git", f"--mask={project}/*.pem")
    assert shell.ask("echo own >own.pem && git add own.pem") == ""
    git(cloche, project, "worktree", "add", "--detach", "../linked")
    keeps(shell, "linked")
    shell.running.wait()
