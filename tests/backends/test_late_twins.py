"""The other names that the host gives a masked file while a worker runs."""

import pytest

from support.landlock import kernel_version
from support.late import NO_INOTIFY, READ_ONLY, TOKEN
from support.shell import Shell

SEARCH = "grep -rls c4nary . ../granted"
NPMRC = "fund=false\n//example.org/:_authToken=c4nary-of-the-registry\n"


@pytest.fixture
def project(cloche):
    cloche.mkdir("granted")
    return cloche.write("project/app/.env", TOKEN).parents[1]


def start(cloche, project, *options, **settings):
    return Shell(cloche, project, "--read=granted", *options, **settings)


@pytest.mark.both_users
@pytest.mark.parametrize("option", ["--profile=governed", READ_ONLY])
def test_a_later_hard_link_is_masked(cloche, backend, project, option):
    shell = start(cloche, project, backend, option)
    for step in (
        "ln app/.env first",
        "cp -al app ../granted/copy",
        f"echo {TOKEN} >../new; mv ../new app/.env; mkdir -p a/node_modules; ln app/.env a/node_modules/b",
        f"mv app ../old; mkdir app; echo {TOKEN} >app/.env; ln app/.env third",
        f"mv app ../older; mkdir ../next; echo {TOKEN} >../next/.env; ln ../next/.env fourth; mv ../next app",
        "mkdir ../outside; ln app/.env ../outside/file; mv ../outside .",
    ):
        shell.on_host(step)
        shell.comes_to(SEARCH, "")
    assert shell.ask("cat first outside/file") == ""
    shell.running.wait()


def test_a_later_link_of_any_covered_file_is_covered(cloche, backend, project):
    """Each is saved anew first, since Landlock knows the first files by their inodes."""
    cloche.write(project / ".npmrc", NPMRC), cloche.write(project / "empty"), cloche.write("token", TOKEN)
    shell = start(cloche, project, backend, "--mask=project/empty", "--secrets-file=token")
    shell.on_host("for name in .npmrc empty ../token; do cp $name ../new; mv ../new $name; done")
    shell.on_host("ln empty second; ln ../token third; ln .npmrc first")
    shell.comes_to("cat first third", "fund=false\n")
    shell.on_host("echo $SECRET >empty")
    shell.comes_to("cat second", "")


def test_a_link_of_a_file_that_is_masked_later_is_masked(cloche, backend, project):
    shell = start(cloche, project, backend, READ_ONLY)
    shell.on_host(f"echo {TOKEN} >.envrc; ln .envrc other")
    shell.comes_to(SEARCH, "")


def test_the_name_of_a_link_is_free_once_that_is_gone(cloche, backend, project):
    shell = start(cloche, project, backend)
    shell.on_host("mkdir out; ln app/.env out/name")
    shell.comes_to(SEARCH, "")
    shell.on_host("rm out/name")
    shell.comes_to("echo own >out/name; cat out/name; rm -r out", "own\n")


def test_a_link_is_found_where_the_kernel_watches_nothing(cloche, project):
    prefix = "unshare", "--map-current-user", "--keep-caps", "sh", "-ec", NO_INOTIFY.format("watches"), "sh"
    shell = start(cloche, project, prefix=prefix)
    for name in "first", "second":
        shell.on_host(f"ln app/.env {name}")
        shell.comes_to(SEARCH, "")


@pytest.mark.both_users
def test_a_later_hard_link_is_masked_in_a_stage(cloche, project):
    shell = start(cloche, project, "--stage=work")
    for step in "ln app/.env first", "ln app/.env ../granted", "mkdir new; ln app/.env new/second":
        shell.on_host(step)
        shell.comes_to(SEARCH, "")
    shell.running.wait()
    assert cloche("stage", "diff", "work").stdout == ""


@pytest.mark.parametrize("choice", ["native", "bwrap", "landlock"])
def test_a_later_bind_mount_shows_nothing_that_is_masked(cloche, project, choice):
    """The mounts are shared, in a namespace of the test's own. An engine would run outside of that."""
    if choice == "landlock" and kernel_version() < 2:
        pytest.skip("this kernel has no Landlock")
    cloche.write(project / "closed/sub/key", TOKEN), cloche.mkdir("granted/folder"), cloche.mkdir(
        "project/app2"
    )
    user = f"--map-user={cloche.user.uid}", f"--map-group={cloche.user.gid}"
    prefix = "unshare", "-rm", "sh", "-ec", 'mount --make-rshared /; "$@"; exit', "sh", "unshare", *user
    shell = start(cloche, project, f"--backend={choice}", "--mask=project/closed", prefix=prefix)
    mount = f"nsenter -t {shell.running.pid} -U -m --preserve-credentials mount --bind"
    shell.on_host(f"echo {TOKEN} >../new; mv ../new app/.env")
    for source, point in ("closed/sub", "../granted/folder"), ("app", "app2"):
        shell.on_host(f"{mount} {project / source} {project / point}")
        shell.comes_to(SEARCH, "")
    shell.cannot("touch ../granted/folder/own")


@pytest.mark.slow
def test_a_long_search_holds_off_no_other_cover(cloche, project):
    """The link gets its cover when the search is over, so the order of the covers tells."""
    cloche.host("sh", "-c", "seq 60000 | xargs mkdir", cwd=cloche.dir / "granted")
    cloche.write(project / ".envrc", "# harmless\n")
    shell = start(cloche, project, READ_ONLY)
    shell.on_host(f"mkdir ready; echo {TOKEN} >ready/.env")
    shell.comes_to("cat ready/.env", "")
    shell.on_host("ln app/.env link")
    shell.on_host(f"echo {TOKEN} >.envrc")
    shell.comes_to("cat .envrc", "")
    assert shell.ask("grep -ls c4nary link") == "link\n"
    shell.comes_to("cat link", "")
