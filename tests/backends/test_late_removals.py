"""A worker cannot put its own hooks or config where the host has removed those that git obeys."""

import pytest

from support.checkouts import GIT, checkout, git
from support.late import NO_INOTIFY
from support.processes import wait_until
from support.shell import SECRET, Shell

# The host's set-up, the path that git then obeys, and the file in which a worker would put its code.
CASES = {
    "folder": ("git config core.hooksPath tools/git/hooks", "tools/git/hooks", "tools/git/hooks/pre-push"),
    "link": ("ln -s ../../tools/git/check .git/hooks/pre-push", "tools/git/check", "tools/git/check"),
    "include": ("git config include.path ../tools/git/more", "tools/git/more", "tools/git/more"),
}
FILES = "link", "include"


@pytest.fixture
def project(cloche):
    return checkout(cloche, "project")


def catch_up(shell):
    """The first round may be the lookout's first, and it ends before the second is judged."""
    for _ in range(2):
        name = f"r{shell.asked}"
        shell.on_host(f"git remote add {name} https://me:{SECRET}@example.com/a")
        shell.comes_to(f"git config remote.{name}.url", "https://example.com/a\n")


def start(cloche, project, backend, case, tracked=False, prefix=()):
    """If it is tracked, the branch `without` lacks it."""
    setup, path, code = CASES[case]
    cloche.write(project / code, "# the host's\n")
    script = f"git branch without; git add tools; {GIT} commit -qm tools; " * tracked + setup
    cloche.host("sh", "-ec", script, cwd=project)
    shell = Shell(cloche, project, backend, prefix=prefix)
    catch_up(shell)
    return shell, path, code


def await_placeholder(shell, backend, path):
    if backend != "--backend=landlock":
        shell.comes_to(f"test -e {path} && ! test -w {path} && echo back", "back\n")


def stays_closed(shell, backend, path, code):
    await_placeholder(shell, backend, path)
    shell.cannot(f"mkdir -p $(dirname {code}); echo own >{code}")
    shell.cannot("mv tools aside && mv aside tools")
    # The folder may have been pinned between the two moves, and then another takes its place.
    await_placeholder(shell, backend, path)
    assert "own" not in shell.ask(f"cat {code}")
    assert shell.ask("echo own >file && rm file") == ""


@pytest.mark.both_users
@pytest.mark.parametrize("case", CASES)
def test_what_the_host_removes_cannot_be_made_anew(cloche, backend, project, case):
    shell, path, code = start(cloche, project, backend, case)
    for removal in f"rm -rf {path}", "mv tools old", "mv tools/git old/next", "mv tools gone; rm -r gone":
        shell.on_host(removal)
        stays_closed(shell, backend, path, code)
    shell.running.wait()


def test_a_removal_is_found_where_the_kernel_watches_nothing(cloche, project):
    backend = "--backend=native"
    prefix = "unshare", "--map-current-user", "--keep-caps", "sh", "-ec", NO_INOTIFY.format("watches"), "sh"
    shell, path, code = start(cloche, project, backend, "folder", prefix=prefix)
    shell.on_host("mv tools old")
    stays_closed(shell, backend, path, code)


def test_what_became_read_only_later_cannot_be_made_anew(cloche, backend, project):
    shell = Shell(cloche, project, backend)
    setup, path, code = CASES["include"]
    shell.on_host(setup)
    catch_up(shell)
    shell.on_host("mv tools old")
    stays_closed(shell, backend, path, code)


@pytest.mark.both_users
def test_the_host_can_switch_to_a_branch_without_the_hooks_and_back(cloche, backend, project):
    shell, path, code = start(cloche, project, backend, "folder", tracked=True)
    for _ in range(2):
        git(cloche, project, "checkout", "without")
        stays_closed(shell, backend, path, code)
        assert git(cloche, project, "status", "--porcelain") == ""
        git(cloche, project, "checkout", "main")
        assert shell.ask(f"cat {code}") == "# the host's\n"
    shell.running.wait()


@pytest.mark.parametrize("case", FILES)
@pytest.mark.parametrize("removal", ["git checkout -q without", "rm {}"])
def test_the_worker_ends_if_the_host_removes_a_tracked_file(cloche, backend, project, case, removal):
    shell, path, _ = start(cloche, project, backend, case, tracked=True)
    shell.on_host(removal.format(path))
    shell.running.expect(f"cannot keep {project / path} read-only, which git obeys", "stderr")
    shell.running.wait(125)
    assert not (project / path).exists()


def test_no_file_is_put_in_the_way_of_a_git_that_is_at_work(cloche, backend, project):
    shell, path, _ = start(cloche, project, backend, "include")
    shell.on_host(f"touch .git/index.lock; rm {path}")
    shell.running.expect("would be in git's way", "stderr")
    shell.running.wait(125)
    assert not (project / path).exists()


@pytest.mark.parametrize("tracked", [False, True])
def test_the_host_can_still_save_a_filtered_file(cloche, backend, project, tracked):
    shell, path, _ = start(cloche, project, backend, "include", tracked)
    for number in range(3):
        (project / path).unlink()
        with (project / path).open("x") as file:
            file.write(f'[remote "a"]\nurl = https://me:{SECRET}@example.com/{number}\n')
        shell.comes_to("git config remote.a.url", f"https://example.com/{number}\n")
    shell.running.wait()


def test_a_file_that_takes_the_empty_ones_place_is_filtered(cloche, backend, project):
    shell, path, code = start(cloche, project, backend, "include")
    shell.on_host(f"rm {path}")
    stays_closed(shell, backend, path, code)
    shell.on_host(f"git config -f {path} remote.a.url https://me:{SECRET}@example.com/a")
    shell.comes_to("git config remote.a.url", "https://example.com/a\n")


def test_a_file_that_git_only_stops_tracking_stays(cloche, backend, project):
    shell, path, _ = start(cloche, project, backend, "include", tracked=True)
    git(cloche, project, "rm", "--cached", path)
    catch_up(shell)
    shell.running.wait()
    assert (project / path).read_text() == "# the host's\n"


@pytest.mark.both_users
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("leaves", [False, True])
def test_what_a_quicker_worker_has_made_is_set_aside(cloche, backend, project, case, leaves):
    """The test plays git, and a worker that wins the race."""
    shell, path, code = start(cloche, project, backend, case, tracked=True)
    cloche.write(cloche.dir / code, "# planted\n")
    shell.on_host("GIT_INDEX_FILE=../index git read-tree without; mv ../index .git/index.lock")
    exchange = (
        "import ctypes, sys; sys.exit(ctypes.CDLL(None).renameat2(-100, b'tools', -100, b'../tools', 2))"
    )
    cloche.host("python3", "-c", exchange, cwd=project)
    if leaves:
        shell.running.send("exit\n")
    shell.on_host("mv .git/index.lock .git/index")
    shell.running.expect(f"it was moved to {project / path}.untrusted-", "stderr")
    shell.running.wait(125)
    assert not (project / path).exists()
    assert cloche.host("grep", "-rh", "", project / "tools").stdout == "# planted\n"


def test_a_file_that_git_stops_tracking_while_it_is_at_work_can_be_saved(cloche, backend, project):
    """An editor runs `git status` after each change, which locks the index and leaves it as it is."""
    shell, path, _ = start(cloche, project, backend, "include", tracked=True)
    shell.on_host("GIT_INDEX_FILE=../index git read-tree without; touch .git/index.lock; mv ../index .git")
    catch_up(shell)
    shell.on_host(f"echo '# saved' >new; rm .git/index.lock; mv new {path}")
    catch_up(shell)
    shell.running.wait()
    assert (project / path).read_text() == "# saved\n"


@pytest.mark.parametrize("case", CASES)
def test_another_folder_in_the_workspaces_place_is_left_alone(cloche, backend, project, case):
    shell, _, code = start(cloche, project, backend, case, tracked=True)
    shell.on_host("mkdir ../copy; cp -r tools ../copy; cd ..; mv project old; mv copy project")
    shell.running.wait()
    assert (project / code).read_text() == "# the host's\n"


@pytest.mark.both_users
@pytest.mark.parametrize("case", CASES)
def test_nothing_is_left_in_a_workspace_that_the_host_removes_slowly(cloche, backend, project, case):
    shell, path, code = start(cloche, project, backend, case)
    for removal in "rm -r tools", f"rm -r {path}":
        shell.on_host(removal)
        stays_closed(shell, backend, path, code)
    shell.on_host("rm -rf .git README")
    wait_until(lambda: not any(project.iterdir()), "the workspace is empty")
    shell.running.wait()


@pytest.mark.parametrize("case", CASES)
def test_what_the_host_has_filled_stays_when_git_no_longer_obeys_it(cloche, backend, project, case):
    shell, path, code = start(cloche, project, backend, case)
    shell.on_host("rm -r tools")
    stays_closed(shell, backend, path, code)
    shell.on_host(f"mkdir -p $(dirname {code}); echo '# new' >{code}")
    shell.on_host("rm -f .git/hooks/pre-push .git/config; git init -q")
    catch_up(shell)
    shell.running.wait()
    assert (project / code).read_text() == "# new\n"
