"""A cover comes back when the host replaces its file under a running worker."""

import shlex
from contextlib import closing

import pytest

from support.checkouts import checkout, git
from support.named import Sandboxes
from support.processes import wait_until
from support.shell import SECRET, Shell

SHOWN = "grep -rhs c4nary . --exclude-dir=objects"


@pytest.fixture
def project(cloche):
    project = checkout(cloche, "project")
    for name in ".env", "a/b/.env", "private/key":
        cloche.write(project / name, f"KEY={SECRET}\n")
    return project


CHANGES = [
    "echo $SECRET >new; mv new .env",
    "rm .env; echo $SECRET >.env",
    "mv .env .env~; echo $SECRET >.env",
    "rm .env~; cp .env .env~; cp .env .env.swp",
    "rm .env; mkdir .env; echo $SECRET >.env/key",
    "rm -r .env; echo $SECRET >.env",
    "rm -r a; mkdir -p a/b; echo $SECRET >a/b/.env",
    "mv a old; mkdir -p new/b; echo $SECRET >new/b/.env; mv new a",
    "rm -r a; echo >a; rm a; mkdir -p a/b; echo $SECRET >a/b/.env",
    "rm -r private; mkdir private; echo $SECRET >private/key",
]


@pytest.mark.both_users
def test_a_mask_comes_back(cloche, backend, project):
    shell = Shell(cloche, project, backend, "--mask", project / "private")
    for change in CHANGES:
        shell.on_host(change)
        shell.comes_to(SHOWN, "")
    for attempt in (
        "echo >.env",
        "rm .env",
        "touch private/new",
        "chmod 700 /proc/fs/nfsd",
        "ls /proc/fs/nfsd",
    ):
        shell.cannot(attempt)
    assert "busy" in shell.ask("mv a/b a/aside")
    assert "busy" in shell.ask("mv a aside")
    assert shell.ask("""echo >file; python3 -c 'import os; os.rename("file", "a/b/file")'""") == ""
    shell.on_host("echo $SECRET >unmasked")
    assert shell.ask(SHOWN) == f"KEY={SECRET}\n"
    shell.running.wait()


def test_an_editors_copies_are_masked(cloche, backend, project):
    git(cloche, project, "remote", "add", "origin", f"https://me:{SECRET}@example.com/repository")
    cloche.write(project / "prod.env", f"API_TOKEN={SECRET}\n")
    shell = Shell(cloche, project, backend, "--mask", cloche.write(project / "secrets.yml", SECRET))
    copies = ".prod.env.swp .prod.env.swo .secrets.yml.swp .git/.config.swp .env.swp '#.env#' secrets.yml~"
    shell.on_host(f"for copy in {copies} .other.swp; do echo $SECRET >$copy; done")
    shell.comes_to("grep -rls c4nary . --exclude=key", "./.other.swp\n")


@pytest.mark.both_users
def test_git_stays_filtered_and_shows_the_hosts_commits(cloche, backend, project):
    git(cloche, project, "remote", "add", "origin", f"https://me:{SECRET}@example.com/repository")
    shell = Shell(cloche, project, backend)
    filtered = shell.ask("cat .git/config")
    assert "example.com" in filtered and SECRET not in filtered
    git(cloche, project, "config", "some.setting", "1")
    git(cloche, project, "commit", "--allow-empty", "-m", "Later")
    shell.comes_to("cat .git/config", filtered)
    assert shell.ask("git log -1 --format=%s") == "Later\n"
    shell.on_host("cp -a .git copy; rm -rf .git; mv copy .git")
    shell.comes_to("cat .git/config", filtered)
    shell.cannot("touch .git/planted")


@pytest.mark.parametrize("option", ["--read", "--spec"])
def test_a_read_only_file_stays_so(cloche, backend, project, option):
    shell = Shell(cloche, project, backend, option, cloche.write(project / "launch.json", '{"version": 1}'))
    shell.on_host("echo saved >new; mv new launch.json")
    shell.cannot("touch launch.json")
    assert shell.ask("cat launch.json") == "saved\n"


def test_a_weaker_cover_does_not_pass_for_a_mask(cloche, project):
    shell = Shell(cloche, project, "--read", cloche.write(project / "shown"))
    shell.on_host("echo $SECRET >shown; mv shown .env")
    shell.comes_to("cat .env", "")


@pytest.mark.both_users
@pytest.mark.parametrize("change, name", [("ln -sf file .env", ".env"), ("mv a c; ln -s c a", "a")])
def test_the_worker_ends_if_a_link_takes_the_name(cloche, backend, project, change, name):
    shell = Shell(cloche, project, backend)
    shell.on_host(change)
    shell.running.expect(f"cannot keep {project / name} guarded: it has become a link", "stderr")
    shell.running.wait(125)


@pytest.mark.both_users
def test_a_worker_cannot_hold_off_the_mending(cloche, backend, project):
    shell = Shell(cloche, project, backend, "-v", f"{project}:/tmp/above/again:rw")
    shell.ask("for task in /proc/1/task/*; do kill -STOP ${task##*/}; kill -KILL ${task##*/}; done")
    assert shell.ask("mv /tmp/above /tmp/aside") == ""
    shell.on_host(CHANGES[0])
    shell.comes_to("cat .env /tmp/aside/again/.env", "")
    assert shell.ask("ls -dL /proc/1/task/*/root/ /proc/1/task/*/fd/* 2>/dev/null | wc -l") == "0\n"


@pytest.mark.parametrize("name", ["native", "bwrap"])
def test_many_saves_leave_nothing_behind_and_rest_costs_nothing(cloche, name, project, sanitized):
    shell = Shell(cloche, project, "--backend", name)
    script = """
import os, shutil
for _ in range(1000):
    os.rename(".env", ".env~"); open(".env", "w").write("c4nary"); os.unlink(".env~")
    shutil.rmtree("a"); os.makedirs("a/b"); open("a/b/.env", "w").write("c4nary")
"""

    def rests():
        before = shell.mender("voluntary_ctxt_switches")
        cloche.host("sleep", "0.1")
        return shell.mender("voluntary_ctxt_switches") == before

    def mounts_after_saves():
        shell.on_host(f"python3 -c {shlex.quote(script)}")
        shell.comes_to("cat .env a/b/.env", "")
        wait_until(rests, "the mender does not wake")
        return int(shell.ask("wc -l </proc/self/mountinfo"))

    mounts, kibibytes = mounts_after_saves(), shell.mender("VmData")
    free_in_store = shell.ask("stat -f -c '%d %f' .env")
    # The two pins have two mounts each, and the last of them may be under way.
    assert abs(mounts_after_saves() - mounts) <= 6
    assert shell.ask("stat -f -c '%d %f' .env") == free_in_store
    # A thread's memory is the whole supervisor's.
    assert sanitized or name == "native" or shell.mender("VmData") == kibibytes


@pytest.mark.both_users
def test_the_mender_takes_none_of_the_workers_processes(cloche, project):
    cloche.sh("/bin/true; exit", "-C", project, "--pids", "2")


def test_workers_get_the_fixed_limit_on_open_files_beside_many_masks(cloche, project):
    cloche.host("sh", "-ec", "mkdir $(seq 300); for i in $(seq 300); do echo A=b >$i/.env; done", cwd=project)
    limited = ["prlimit", "--nofile=500:", cloche.path]
    fixed = cloche.sh("ulimit -Sn").stdout
    assert cloche.host(*limited, "run", "-C", project, "sh", "-c", "ulimit -Sn").stdout == fixed
    with closing(Sandboxes(cloche)) as sandboxes:
        cloche.host(*limited, "start", "dev", "-C", project)
        assert sandboxes.sh("ulimit -Sn").stdout == fixed
