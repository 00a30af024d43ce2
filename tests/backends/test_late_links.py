"""A link with a secret's name stays masked, wherever the host makes it lead."""

import time

import pytest

from support import late
from support.late import READ_ONLY, SHOWN, TOKEN, URL, catch_up
from support.processes import wait_until
from support.shell import Shell

project = late.project
CLOCK_REALTIME_COARSE = 5


@pytest.mark.parametrize("at_start", [False, True])
def test_a_link_lets_no_other_filter_show_a_file(cloche, backend, project, at_start):
    """The filter for .npmrc would keep git's headers."""
    secrets = f"git -C a remote add origin {URL}; git -C a config http.extraheader 'a: c4nary'"
    cloche.host("sh", "-ec", "git init -q a; ln -s .git/config a/.npmrc", cwd=project)
    if at_start:
        cloche.host("sh", "-ec", secrets, cwd=project)
    shell = Shell(cloche, project, backend, READ_ONLY)
    if not at_start:
        shell.on_host(secrets)
    catch_up(shell)
    assert shell.ask(SHOWN) == ""


@pytest.mark.parametrize(
    "change", ["mv new next; ln -s next new", "mv new/.env new/text; ln -s text new/.env"]
)
def test_a_link_may_take_the_place_of_what_was_masked_later(cloche, backend, project, change):
    shell = Shell(cloche, project, backend, READ_ONLY)
    shell.on_host("mkdir new; echo $SECRET >new/.env")
    catch_up(shell)
    shell.on_host(change)
    catch_up(shell)
    assert shell.ask(SHOWN) == ""


LINKED = {
    "missing": ("ln -s conf .env.local", "echo $SECRET >conf"),
    "folder": ("ln -s node_modules/a/conf .env.local", "mkdir -p node_modules/a; echo $SECRET >.env.local"),
    "recreated": ("touch conf; ln -s conf .env.local", "echo $SECRET >conf"),
    "chain": ("touch conf; ln -s conf via; ln -s via .env.local", "echo $SECRET >other; ln -sf other via"),
    "loop": ("ln -s .env.b .env.local; ln -s .env.local .env.b", "rm .env.b; echo $SECRET >.env.b"),
}


@pytest.mark.parametrize("case", LINKED)
def test_what_a_link_comes_to_lead_to_is_masked(cloche, backend, project, case):
    before, change = LINKED[case]
    shell = Shell(cloche, project, backend, READ_ONLY)
    shell.on_host(before)
    catch_up(shell)
    if case == "recreated":
        shell.on_host("rm conf")
        catch_up(shell)
    shell.on_host(change)
    shell.comes_to("cat .env.local", "")


def test_a_link_that_led_nowhere_at_the_start_is_followed(cloche, backend, project):
    cloche.host("ln", "-s", "../c/conf", project / "a/b/.env")
    newest = (project / "a/b").stat().st_ctime_ns
    wait_until(lambda: time.clock_gettime_ns(CLOCK_REALTIME_COARSE) > newest, "the clock has ticked")
    shell = Shell(cloche, project, backend, READ_ONLY)
    catch_up(shell)
    shell.on_host("echo $SECRET >a/c/conf")
    shell.comes_to("cat a/b/.env", "")


def test_a_way_is_watched_again_after_its_folder_went(cloche, backend, project):
    shell = Shell(cloche, project, backend, READ_ONLY)
    for change in "mkdir -p node_modules/a", "ln -s node_modules/a/conf .env.local", "rmdir node_modules/a":
        shell.on_host(change)
        catch_up(shell)
    shell.on_host("mkdir node_modules/a; echo $SECRET >node_modules/a/conf")
    shell.comes_to("cat .env.local", "")


@pytest.fixture
def linked_settings(cloche):
    """A workspace without git, in which nothing but the link asks for a watch."""
    folder = cloche.mkdir("linked")
    for name in "dev", "prod", "test":
        cloche.write(folder / "c" / name, TOKEN)
    cloche.host("sh", "-ec", "ln -s c/dev .env; ln -s c/dev .env.local", cwd=folder)
    # The files must be older than the launch by the coarse clock that stamps them.
    newest = (folder / "c/test").stat().st_ctime_ns
    wait_until(lambda: time.clock_gettime_ns(CLOCK_REALTIME_COARSE) > newest, "the clock has ticked")
    return folder


@pytest.mark.both_users
def test_a_masked_link_stays_masked_when_the_host_turns_it(cloche, backend, linked_settings):
    shell = Shell(cloche, linked_settings, backend)
    shell.on_host("ln -sfn c/prod .env")
    shell.comes_to("cat .env", "")
    shell.on_host("sed -i s/API/OTHER/ c/prod; ln -sfn c/test .env.local")
    shell.comes_to("cat .env.local", "")
    shell.comes_to("cat .env", "")


@pytest.mark.parametrize("own", ["echo A=1 >mine; ln -sfn mine .env", "rm .env; echo A=1 >.env"])
def test_a_worker_may_put_its_own_file_in_a_masked_links_place(cloche, backend, linked_settings, own):
    shell = Shell(cloche, linked_settings, backend)
    assert shell.ask(own) == ""
    shell.on_host("ln -sfn c/test .env.local")
    shell.comes_to("cat .env.local", "")
    assert shell.ask("cat .env") == "A=1\n"
