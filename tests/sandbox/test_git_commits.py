"""A worker's commit never stores a tracked file as a mask or a filter shows it."""

import pytest
from support.checkouts import GIT, checkout, git

pytestmark = pytest.mark.both_users

TOKEN = "ghp_" + "a1B2c3" * 6
SECRET = f"API_TOKEN={TOKEN}\n"
COMMIT = f"echo more >>README && {GIT} commit -qam second"


def committed(cloche, project):
    return git(cloche, project, "show", "--format=", "--name-only").split()


@pytest.fixture
def project(cloche):
    return checkout(cloche, "project", files=("README", ".env", "web/.npmrc", "values"))


@pytest.mark.parametrize("name", [".env", "web/.npmrc", "values"])
def test_an_added_secret_is_left_out(cloche, project, name):
    file = cloche.write(project / name, "tracked\n" + SECRET)
    options = ["-C", project, "--write", project / ".git"]
    if name == "values":
        options += "--secret", f"VALUES=file:{file}"
    cloche.sh(f'test "$(cat {name})" = tracked && {COMMIT}', *options)
    assert committed(cloche, project) == ["README"]
    assert file.read_text() == "tracked\n" + SECRET


PACKING = {
    "loose": "true",
    "packed": "git gc -q",
    "by hash": "git -c repack.useDeltaBaseOffset=false repack -qadf",
    "large offsets": "git gc -q; cd .git/*/pack; rm -f *.idx; git index-pack --index-version=2,12 *.pack",
}


@pytest.mark.parametrize("packing", PACKING)
@pytest.mark.parametrize("hash_name", ["sha1", "sha256"])
def test_a_filled_in_line_shows_as_it_is_tracked(cloche, packing, hash_name):
    """Each version is shorter than the last, so git packs the newest as a delta."""
    project = checkout(cloche, "project", f"--object-format={hash_name}", files=("README", ".env"))
    for lines in 9000, 8000, 7000:
        rest = "".join(f"PORT_{number}={number}\n" for number in range(lines))
        tracked = cloche.write(project / ".env", f"API_TOKEN=\n{rest}LAST={lines}\n").read_text()
        git(cloche, project, "commit", "-am", "settings")
    cloche.host("sh", "-ec", PACKING[packing], cwd=project)
    base = cloche.host(
        "sh", "-c", "git rev-parse :.env | git cat-file --batch-check='%(deltabase)'", cwd=project
    )
    assert bool(base.stdout.strip("0\n")) == (packing != "loose")
    file = cloche.write(project / ".env", SECRET + rest)
    assert cloche.sh(f"cat .env && {COMMIT}", "-C", project, "--write", project / ".git").stdout == tracked
    assert committed(cloche, project) == ["README"]
    assert file.read_text() == SECRET + rest
    assert git(cloche, project, "status", "--porcelain") == " M .env\n"


@pytest.mark.parametrize("name", [".env", "web/.npmrc"])
@pytest.mark.parametrize(
    "command", ["reset --hard", "stash", "checkout -f other", "checkout other", "rm -f {}"]
)
def test_no_command_of_the_workers_loses_the_hosts_changes(cloche, project, name, command):
    script = f"git checkout -qb other; echo other >{name}; {GIT} commit -qam other; git checkout -q main"
    cloche.host("sh", "-ec", script, cwd=project)
    file = cloche.write(project / name, "changed\n" + SECRET)
    script = f"cat {name}; {GIT} {command.format(name)} >&2; true"
    assert cloche.sh(script, "-C", project, "--write", project / ".git").stdout == "tracked\n"
    assert file.read_text() == "changed\n" + SECRET


BLOB = "blob=.git/objects/$(git rev-parse :.env | sed 's,..,&/,')"
UNSHOWABLE = {
    "executable": "git update-index --chmod=+x .env",
    "filter": "git config filter.crypt.clean cat",
    "merge": """printf '0 %s 0\t.env\n100644 %s 2\t.env\n' $(git rev-parse :.env :.env) |
        git update-index --index-info""",
    "link": f"{BLOB}; mv $blob ../blob; ln -s $PWD/../blob $blob",
    "fifo": f"{BLOB}; rm -f $blob; mkfifo $blob",
    "forged": f"{BLOB}; cp -f .git/objects/$(echo x | git hash-object -w --stdin | sed 's,..,&/,') $blob",
}


@pytest.mark.parametrize("case", UNSHOWABLE)
def test_what_cannot_be_shown_as_tracked_is_refused(cloche, project, case):
    cloche.host("sh", "-ec", UNSHOWABLE[case], cwd=project)
    file = cloche.write(project / ".env", "changed\n" + SECRET)
    options = "-C", project, "--write", project / ".git"
    assert f"cannot mask or filter {file}" in cloche.refused("run", *options, "true")
    assert TOKEN not in cloche.run("-C", project, "cat", file).stdout
    cloche.run(*options, "--read", file, "grep", "-q", TOKEN, file)


def test_a_masked_object_is_not_shown(cloche, project):
    cloche.write(project / ".env", SECRET)
    options = "-C", project, "--write", project / ".git", "--mask", project / ".git/objects"
    assert "a commit would" in cloche.refused("run", *options, "true")


@pytest.mark.parametrize("flag", ["--skip-worktree", "--assume-unchanged"])
def test_a_file_that_git_passes_over_stays_masked(cloche, project, flag):
    cloche.write(project / ".env", SECRET)
    git(cloche, project, "update-index", flag, ".env")
    assert cloche.sh(f"cat .env && {COMMIT}", "-C", project, "--write", project / ".git").stdout == ""
    assert committed(cloche, project) == ["README"]


def test_every_writable_repository_counts(cloche, project):
    git(cloche, project, "worktree", "add", "../linked")
    linked, nested = cloche.dir / "linked", checkout(cloche, "project/build/clone", files=(".env",))
    for folder, workspace, grant in (linked, linked, ".git"), (nested, project, "build"):
        cloche.write(folder / ".env", SECRET)
        shown = cloche.run("-C", workspace, "--write", workspace / grant, "cat", folder / ".env").stdout
        assert shown == "tracked\n"
        assert cloche.run("-C", workspace, "cat", folder / ".env").stdout == ""


@pytest.mark.parametrize("setup, applied", [("true", "second\n"), (UNSHOWABLE["filter"], "first\n")])
def test_a_stage_applies_no_emptied_file(cloche, project, setup, applied):
    cloche.host("sh", "-ec", setup, cwd=project)
    cloche.write(project / ".env", "changed\n" + SECRET)
    assert TOKEN not in cloche.sh(f"cat .env && {COMMIT}", "-C", project, "--stage", "work").stdout
    cloche("stage", "apply", "work", cwd=project)
    assert git(cloche, project, "log", "-1", "--format=%s") == applied
    assert git(cloche, project, "show", "HEAD:.env") == "tracked\n"


def test_a_mask_on_request_stays_empty_in_a_stage(cloche, project):
    cloche.write(project / ".env", "tracked\n" + SECRET)
    assert cloche.sh("cat .env", "-C", project, "--stage", "work", "--mask", project / ".env").stdout == ""


def test_an_included_config_is_committed_as_it_is(cloche, project):
    cloche.write(project / "team.config", "[credential]\nhelper = cache\n")
    git(cloche, project, "add", "team.config")
    git(cloche, project, "commit", "--message=config")
    git(cloche, project, "config", "include.path", "../team.config")
    cloche.sh(COMMIT, "-C", project, "--write", project / ".git")
    assert committed(cloche, project) == ["README"]


def test_nothing_is_shown_for_a_hidden_repository(cloche, project):
    nested = checkout(cloche, "project/build/clone")
    options = "-C", project, "--write", project / "build", "--mask", nested / "README"
    assert cloche.run(*options, "cat", nested / "README").stdout == ""
    options = "-C", project, "--stage", "work", "--mask", project / ".git"
    cloche.write(project / ".env", "tracked\n" + SECRET)
    assert cloche.run(*options, "cat", ".env").stdout == ""


def test_a_tracked_copy_beside_a_mask_is_not_committed_empty(cloche, project):
    cloche.write(project / ".env.local", SECRET)
    cloche.write(project / ".env.local~", "old\n")
    git(cloche, project, "add", ".env.local~")
    cloche.write(project / ".env.local~", "new\n")
    cloche.sh(COMMIT, "-C", project, "--write", project / ".git")
    assert git(cloche, project, "show", "HEAD:.env.local~") == "old\n"
