"""A credential that the host's git gets under a running worker is left out."""

import pytest

from support import late
from support.checkouts import git
from support.late import READ_ONLY, SHOWN, URL, catch_up
from support.shell import SECRET, Shell

project = late.project


@pytest.mark.both_users
def test_a_token_that_git_gets_later_is_left_out(cloche, backend, project):
    shell = Shell(cloche, project, backend)
    shell.on_host(f"git remote add origin {URL}")
    shell.comes_to("git config remote.origin.url", "https://example.com/repository\n")
    shell.on_host(f"git config http.extraheader 'Authorization: Bearer {SECRET}'; git config core.abbrev 12")
    shell.comes_to("git config core.abbrev", "12\n")
    shell.comes_to(SHOWN, "")


COMMITTER = "-c user.name=Test -c user.email=test@example.com"
GIT_CHANGES = {
    "submodule": f"""
        git init -q ../library; git -C ../library {COMMITTER} commit -q --allow-empty -m First
        git -c protocol.file.allow=always submodule -q add ../library vendor/logs
        git -C vendor/logs remote set-url origin {URL}""",
    "worktree": f"""
        git config extensions.worktreeConfig true; git worktree add -q ../linked
        git -C ../linked config --worktree remote.origin.url {URL}""",
    "logs": f"""
        git {COMMITTER} update-ref -m 'pull {URL}' refs/heads/early HEAD
        git {COMMITTER} update-ref -m 'pull {URL}' refs/heads/topic/late HEAD; echo {URL} >.git/FETCH_HEAD""",
    "appended": f"git {COMMITTER} commit -q --allow-empty -m 'See {URL}'; rm .git/COMMIT_EDITMSG",
    "replaced": f"cp -a .git ../copy; rm -rf .git; git -C ../copy remote add origin {URL}; mv ../copy .git",
}


@pytest.mark.parametrize("change", GIT_CHANGES)
def test_every_part_of_a_repository_loses_a_later_token(cloche, backend, project, change):
    shell = Shell(cloche, project, backend)
    shell.on_host(f"git remote add first {URL}")
    shell.comes_to("git config remote.first.url", "https://example.com/repository\n")
    shell.on_host("git remote remove first")
    shell.on_host(GIT_CHANGES[change])
    shell.comes_to(SHOWN, "")
    assert shell.ask("grep -rqs https://example.com/repository .git && echo filtered") == "filtered\n"


@pytest.mark.both_users
@pytest.mark.parametrize("save", ["git config -f ../settings a.b 2", "mv ../settings ../old; : >../settings"])
def test_a_granted_file_does_not_show_its_later_secret_once_replaced(cloche, backend, project, save):
    """A mount of one file stays with the old one."""
    settings = cloche.write("settings", "[a]\nb = 1\n")
    volume = f"--volume={settings}:{{worker}}/home/.gitconfig:ro"
    shell = Shell(
        cloche, project, backend, READ_ONLY, volume, prefix=("env", f"GIT_CONFIG_GLOBAL={settings}")
    )
    shell.on_host(f"printf '[remote \"a\"]\\nurl = {URL}\\n' >>../settings")
    shell.comes_to("git config remote.a.url", "https://example.com/repository\n")
    shell.on_host(save)
    if save.startswith("mv"):
        catch_up(shell)
        assert shell.ask("grep c4nary ~/.gitconfig") == ""
        shell.on_host("rm ../old")
    shell.running.expect("the host has replaced it", "stderr")
    shell.running.wait(125)


def test_what_a_changed_config_names_is_covered(cloche, backend, project):
    shell = Shell(cloche, project, backend, READ_ONLY)
    git(cloche, project, "config", "include.path", "../more")
    git(cloche, project, "config", "credential.helper", "store --file logins")
    catch_up(shell)
    shell.on_host(f"git config -f more remote.origin.url {URL}; echo {URL} >logins")
    shell.comes_to(SHOWN, "")
    assert shell.ask("git config remote.origin.url") == "https://example.com/repository\n"
