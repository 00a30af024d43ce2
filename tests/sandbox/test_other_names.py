"""A mask holds for a file's hard links, and where the host has mounted the same file or folder again."""

import os
import shlex

import pytest

from support.checkouts import checkout, git

TOKEN = "ghp_" + "a1B2c3" * 6
SECRET = f"API_TOKEN={TOKEN}\n"
SEARCH = "grep -rls ghp_ . ../granted /volume | sort"


def link(cloche, file, *names):
    for name in names:
        os.link(file, cloche.mkdir((cloche.dir / name).parent) / os.path.basename(name))


def shown(cloche, *options):
    return cloche.sh(SEARCH, "-C", ".", *options).stdout.split()


@pytest.mark.both_users
@pytest.mark.parametrize(
    "name, option",
    [(".env", "--profile=strict"), ("key", "--mask=key"), ("../token", "--secrets-file=../token")],
)
def test_hard_links_are_masked(cloche, name, option):
    names = "a/b/c", "node_modules/d", "../granted/e", "../volume/f", "../single", "../unseen"
    link(cloche, cloche.write(name, SECRET), *names)
    grants = "--read=../granted", "-v", "../volume:/volume/all", "-v", "../single:/volume/single"
    assert shown(cloche, option, *grants) == []
    assert shown(cloche, option, "--read=a/b/c") == ["./a/b/c"]


def test_a_hard_link_below_an_exception_is_masked(cloche):
    link(cloche, cloche.write(".env", SECRET), "data/closed", "data/open/name")
    assert shown(cloche, "--mask=data", "--read=data/open") == []


def test_a_hard_link_of_a_filtered_file_is_filtered(cloche):
    link(cloche, cloche.write(".npmrc", f"fund=false\n//example.org/:_authToken={TOKEN}\n"), "other")
    assert cloche.run("-C", ".", "cat", "other").stdout == "fund=false\n"


def test_a_mask_on_one_name_outdoes_the_filter_of_another(cloche):
    link(
        cloche, cloche.write(".npmrc", f"fund=false\n//example.org/:_authToken={TOKEN}\n"), "masked", "other"
    )
    assert cloche.run("-C", ".", "--mask=masked", "cat", "other").stdout == ""


def test_a_masked_store_leaves_the_projects_packages(cloche):
    link(cloche, cloche.write("store/a", "code\n"), "node_modules/a/index.js")
    assert cloche.run("-C", ".", "--mask=store", "cat", "node_modules/a/index.js").stdout == "code\n"


def test_a_worker_cannot_empty_a_tracked_file_by_linking_it(cloche):
    project = checkout(cloche, "project")
    cloche.write(project / "main.c", "code\n")
    git(cloche, project, "add", "main.c")
    cloche.run("-C", project, "ln", "main.c", ".env")
    assert cloche.run("-C", project, "cat", "main.c").stdout == "code\n"


def shown_with_mounts(cloche, mounts, *options):
    """The mounts are made in a namespace of the test's own, and the launch is an ordinary user's."""
    steps = [shlex.join(["mount", "--bind", *mount]) for mount in mounts]
    user = f"--map-user={cloche.user.uid}", f"--map-group={cloche.user.gid}"
    launch = "unshare", *user, cloche.path, "run", "-C", ".", *options, "--", "sh", "-c", SEARCH
    script = " && ".join([*steps, 'exec "$@"'])
    return cloche.host("unshare", "-rm", "sh", "-c", script, "sh", *launch).stdout.splitlines()


@pytest.mark.parametrize(
    "source, point",
    [
        ("data", "with space"),
        ("data/closed", "with space"),
        ("data/closed/sub", "with space"),
        ("data/closed/sub/key", "file"),
        (".", "../granted"),
    ],
)
@pytest.mark.parametrize("mask", ["data/closed", "data/closed/sub/key"])
def test_a_bind_mount_is_masked(cloche, source, point, mask):
    cloche.write("data/closed/sub/key", SECRET)
    cloche.write("file"), cloche.mkdir("with space"), cloche.mkdir("../granted")
    assert len(shown_with_mounts(cloche, [(source, point)], "--read=../granted")) == 2
    assert shown_with_mounts(cloche, [(source, point)], "--read=../granted", "--mask", mask) == []


def test_a_mask_in_a_bind_mount_holds_at_its_source(cloche):
    cloche.write("data/key", SECRET), cloche.mkdir("../outside")
    assert shown_with_mounts(cloche, [("data", "../outside")], "--mask=../outside/key") == []


def test_a_bind_mount_that_is_named_or_buried_stays(cloche):
    cloche.write("closed/key", SECRET), cloche.write("open/key", SECRET), cloche.mkdir("point")
    mounts = [("closed", "point")]
    assert "./point/key" in shown_with_mounts(cloche, mounts, "--mask=closed", "--read=point")
    assert "./point/key" in shown_with_mounts(cloche, [*mounts, ("open", "point")], "--mask=closed")


@pytest.mark.slow
def test_thousands_of_mounts_are_not_compared_in_pairs(cloche):
    """Each step doubles the mounts. Comparing the pairs would take many times the processor's limit."""
    for number in range(200):
        cloche.write(f"project/.env.{number}", SECRET)
    for number in range(12):
        cloche.mkdir(f"mounts/{number}")
    script = 'for i in $(seq 0 11); do mount --rbind mounts mounts/$i || exit; done; ulimit -t 4; exec "$@"'
    user = f"--map-user={cloche.user.uid}", f"--map-group={cloche.user.gid}"
    launch = "unshare", *user, cloche.path, "run", "-C", "project", "--read=mounts", "true"
    cloche.host("unshare", "-rm", "sh", "-c", script, "sh", *launch)
