"""A repository stays the caller's: read-only, whole, and no way to the rest of the host."""

import os
import signal

import pytest

from support import repositories
from support.checkouts import checkout, git
from support.repositories import COMMIT, TOKEN, writable_files

project, worktree, submodule = repositories.project, repositories.worktree, repositories.submodule
pytestmark = pytest.mark.both_users


@pytest.mark.parametrize(
    "attempt",
    [
        "echo x > .git/hooks/pre-commit",
        "echo ../elsewhere > .git/commondir",
        "git config core.fsmonitor x",
        "mv .git aside",
        COMMIT,
    ],
)
def test_git_is_read_only(cloche, project, attempt):
    assert cloche.sh(attempt, "-C", project, status=None).status != 0
    cloche.sh(attempt, "-C", project, "--profile", "trusted")


@pytest.mark.parametrize("profile", ["governed", "strict"])
def test_a_commit_needs_its_own_grant(cloche, project, profile):
    cloche.sh(
        COMMIT, "-C", project, "--profile", profile, "--write", project, "--write", cloche.dir, status=128
    )
    cloche.sh(COMMIT, "-C", project, "--profile", profile, "--write", project / ".git")
    assert git(cloche, project, "log", "-1", "--format=%s") == "second\n"


def test_every_granted_checkout_is_guarded(cloche, project):
    assert writable_files(cloche, project / ".git", "--write", project) == []
    assert writable_files(cloche, "/src/.git", "-v", f"{project}:/src") == []


def test_restricted_hides_the_repository(cloche, project, worktree):
    assert cloche.sh("ls -A .git", "-C", project, "--profile", "restricted").stdout == ""
    assert cloche.sh(f"cat .git; test ! -e {project}", "-C", worktree, "--profile", "restricted").stdout == ""


def test_no_mount_point_litters_the_checkout(cloche, project):
    cloche.write(project / ".git/info/exclude", ".env\n")
    cloche.write(project / ".env", "A=1\n")
    before = sorted(project.rglob("*"))
    script = "git status --porcelain; echo ready; read line"
    running = cloche.start("run", "-C", project, "--mask", project / "absent", "sh", "-c", script)
    assert running.expect("ready\n") == "ready\n"
    assert git(cloche, project, "status", "--porcelain") == ""
    running.signal(signal.SIGKILL)
    running.wait(-signal.SIGKILL)
    assert sorted(project.rglob("*")) == before


def test_a_linked_worktree_reads_the_shared_repository(cloche, project, worktree):
    script = f"git status --porcelain && git log --format=%s && ls -A {project}"
    assert cloche.sh(script, "-C", worktree).stdout == "first\n.git\n"
    assert writable_files(cloche, project / ".git", "-C", worktree) == []
    assert writable_files(cloche, worktree / ".git", "-C", worktree) == []
    cloche.sh(COMMIT, "-C", worktree, status=128)
    cloche.sh(COMMIT, "-C", worktree, "--write", worktree / ".git")
    assert git(cloche, project, "log", "-1", "--format=%s", "linked") == "second\n"


def test_a_worktree_inside_the_workspace_keeps_its_pointer(cloche, project):
    git(cloche, project, "worktree", "add", ".trees/inner")
    for attempt in "echo x > .trees/inner/.git", "mv .trees/inner .trees/aside", "mv .trees aside":
        assert cloche.sh(attempt, "-C", project, status=None).status != 0
    cloche.sh("echo x > .trees/inner/README", "-C", project)


def test_a_submodule_keeps_its_pointer(cloche, project, submodule):
    cloche.write(project / ".gitmodules", "")
    for attempt in "echo x > third/party/.git", "rm third/party/.git", "mv third aside":
        assert cloche.sh(attempt, "-C", project, status=None).status != 0
    assert cloche.sh("cd third/party; echo x > README; git status -s", "-C", project).stdout == " M README\n"
    cloche.sh("echo x > third/party/.git", "-C", project, "--profile", "trusted")


@pytest.mark.parametrize("folder", ["third", "third/party"])
def test_a_locked_directory_frees_no_pointer(cloche, project, submodule, folder):
    cloche.sh(f"chmod 0 {folder}", "-C", project)
    attempt = f"chmod 700 {folder}; echo x > third/party/.git"
    assert cloche.sh(attempt, "-C", project, status=None).status in (2, 125)


def test_a_submodule_with_its_repository_inside_is_guarded(cloche, project):
    inner = checkout(cloche, "project/inner")
    git(cloche, project, "submodule", "add", "./inner", "inner")
    assert (inner / ".git").is_dir()
    assert writable_files(cloche, inner / ".git", "-C", project) == []


def test_an_absent_submodule_takes_no_repository(cloche, project, submodule):
    git(cloche, project, "submodule", "deinit", "--all")
    cloche.sh("mkdir third/party/.git", "-C", project, status=1)
    cloche.sh("mkdir third/party/.git", "-C", project, "--write", project / ".git")


def test_a_submodule_is_a_workspace(cloche, project, submodule):
    script = f"git log --format=%s && test ! -e {project}/.git/config"
    assert cloche.sh(script, "-C", submodule).stdout == "first\n"
    cloche.sh(COMMIT, "-C", submodule, status=128)
    cloche.sh(COMMIT, "-C", submodule, "--write", submodule / ".git")


def test_a_sparse_submodule_is_found(cloche, project, submodule):
    git(cloche, submodule, "sparse-checkout", "set", "part")
    assert "worktree =" not in (project / ".git/modules/third/party/config").read_text()
    assert cloche.sh("git log --format=%s", "-C", submodule).stdout == "first\n"
    git(cloche, project, "rm", "--cached", "third/party", ".gitmodules")
    cloche.write(project / ".gitmodules", "")
    cloche.sh("echo x > third/party/.git", "-C", project, status=2)


@pytest.mark.parametrize("write", [[], ["--write", "planted/.git"]])
@pytest.mark.parametrize("target", ["private", "project/.git", "project/.git/worktrees/linked"])
def test_a_planted_pointer_shows_nothing(cloche, project, worktree, target, write):
    cloche.write("private/HEAD")
    cloche.write("planted/.git", f"gitdir: {cloche.dir / target}\n")
    assert cloche.sh("ls ..", "-C", "planted", *write).stdout == "planted\n"
    assert "private" in cloche.sh("ls ..", "-C", "planted", "--profile", "trusted").stdout


@pytest.mark.parametrize("pointer", ["planted/.git", "planted/worktrees/x"])
def test_a_planted_commondir_shows_nothing(cloche, project, pointer):
    cloche.write(f"{pointer}/HEAD")
    cloche.write(f"{pointer}/commondir", f"{project}/.git\n")
    cloche.write(f"{pointer}/gitdir", f"{cloche.dir}/planted/.git\n")
    if pointer != "planted/.git":
        cloche.write("planted/.git", f"gitdir: {cloche.dir / pointer}\n")
    assert cloche.sh("ls ..", "-C", "planted", "--write", "planted/.git").stdout == "planted\n"


def test_a_planted_link_shows_nothing(cloche, project):
    link = cloche.mkdir("planted") / ".git"
    link.symlink_to(cloche.mkdir("private"))
    assert cloche.sh("ls ..", "-C", "planted").stdout == "planted\n"
    assert "private" in cloche.sh("ls ..", "-C", "planted", "--profile", "trusted").stdout
    assert "is a link" in cloche.refused("run", "-C", "planted", "--write", link, "true")
    link.unlink()
    link.symlink_to(project / ".git")
    assert "could replace" in cloche.refused("run", "-C", "planted", "true")
    assert cloche.sh("ls ..", "-C", "planted", "--profile", "strict").stdout == "planted\n"


def test_planted_fifos_and_loops_do_not_stall_a_launch(cloche):
    modules = cloche.mkdir(".git/modules")
    for name in "a", "b", "c":
        (modules / name).symlink_to(".")
    cloche.write(".git/config", "[include]\n" + "path = config\n" * 9 + "path = index\n")
    for name in ".git/index", ".git/commondir", ".gitmodules":
        os.mkfifo(cloche.dir / name)
    cloche.write(".env", "private")
    assert cloche.sh("cat .env", "-C", ".").stdout == ""


def test_the_list_of_submodules_is_read_only(cloche, project, submodule):
    cloche.sh("true > .gitmodules", "-C", project, status=2)
    cloche.sh("true > .gitmodules", "-C", project, "--write", project / ".git")


@pytest.mark.parametrize("granted", ["workspace", "worktree", "volume", "masked"])
def test_unseen_worktrees_are_not_pruned(cloche, project, worktree, granted):
    for name in "second", "gone":
        git(cloche, project, "worktree", "add", "--detach", f"../{name}")
    git(cloche, project, "worktree", "add", "inner")
    cloche.host("rm", "-r", "gone")
    second = cloche.dir / "second"
    git(cloche, second, "commit", "--allow-empty", "--message=detached")
    cloche.write(second / "staged", "only in the index\n")
    git(cloche, second, "add", "staged")
    options = {
        "workspace": ["-C", project, "--write", project / ".git"],
        "worktree": ["-C", worktree, "--write", worktree / ".git"],
        "volume": ["-v", f"{project}:/src", "-v", f"{project}/.git:/src/.git:rw", "-w", "/src"],
        "masked": ["-C", project, "--write", project / ".git", "--mask", project / "inner"],
    }[granted]
    script = (
        "git worktree prune && git -c gc.worktreePruneExpire=now -c gc.reflogExpire=now gc -q --prune=now"
    )
    assert cloche.sh(script, *options).stderr == ""
    assert sorted(os.listdir(project / ".git/worktrees")) == ["inner", "linked", "second"]
    assert git(cloche, second, "log", "-1", "--format=%s") == "detached\n"
    assert git(cloche, second, "show", ":staged") == "only in the index\n"
    assert str(second) in git(cloche, project, "worktree", "list")


@pytest.fixture
def nested(cloche, project):
    return checkout(cloche, "project/build/clone")


def test_a_nested_repository_is_guarded(cloche, project, nested):
    git(cloche, nested, "remote", "add", "origin", f"https://u:{TOKEN}@example.org/a.git")
    for workspace in project, cloche.dir:
        assert writable_files(cloche, nested / ".git", "-C", workspace) == []
        cloche.sh(f"! grep -r {TOKEN} . && ! mv {nested} aside && touch {nested}/new", "-C", workspace)
    assert cloche.run("-C", project, "--profile=restricted", "ls", "-A", nested / ".git").stdout == ""


@pytest.mark.parametrize("grant", ["build/clone/.git", "build", ".git"])
def test_a_nested_repository_can_be_granted(cloche, project, nested, grant):
    cloche.sh(f"cd build/clone && {COMMIT}", "-C", project, "--write", project / grant)
    assert git(cloche, nested, "log", "-1", "--format=%s") == "second\n"


def test_a_nested_repositorys_submodules_follow_its_grant(cloche, project, submodule):
    cloche.sh(f"cd {submodule} && {COMMIT}", "-C", cloche.dir, status=128)
    cloche.sh(f"cd {submodule} && {COMMIT}", "-C", cloche.dir, "--write", project / ".git")


def test_a_git_that_is_only_a_marker_can_be_removed(cloche, project):
    cloche.write(project / "cache/.git")
    cloche.sh("rm -r cache", "-C", project)
