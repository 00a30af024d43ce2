"""What git tracks needs no mask by default, and cannot be hidden by a mask alone."""

import os

import pytest

from support.checkouts import GIT, checkout, git

pytestmark = pytest.mark.both_users

SECRET = "API_TOKEN=c4nary-0f-the-index\n"


@pytest.fixture
def project(cloche):
    return checkout(cloche, "project", files=("README", "data/customers.csv", "database"))


def commit(cloche, folder, name, content):
    cloche.write(folder / name, content)
    git(cloche, folder, "add", name)
    git(cloche, folder, "commit", "--message=more")


@pytest.mark.parametrize("objects", ["sha1", "sha256"])
@pytest.mark.parametrize("version", [2, 3, 4])
def test_tracked_env_files_stay(cloche, version, objects):
    filler = [f"a/{'long' * 50}/{number}" for number in range(200)]
    files = (".config", ".env.example", *filler, "b/.env.example", "c")
    project = checkout(cloche, "project", f"--object-format={objects}", files=files)
    if version > 2:
        git(cloche, project, "update-index", "--skip-worktree", ".config")
    git(cloche, project, "update-index", f"--index-version={version}")
    assert (project / ".git/index").read_bytes()[7] == version
    git(cloche, project, "worktree", "add", "../linked")
    for workspace in project, project / "b", cloche.dir / "linked":
        for name in ".env", ".env.e", ".env.example2":
            cloche.write(workspace / name, "private\n")
        assert cloche.sh("cat .env*", "-C", workspace).stdout == "tracked\n"


@pytest.mark.parametrize("size", [0, 11, 12, 70, 76])
def test_a_damaged_index_tracks_nothing(cloche, size):
    project = checkout(cloche, "project", files=(".env",))
    os.truncate(project / ".git/index", size)
    assert cloche.sh("cat .env", "-C", project).stdout == ""


def test_adding_a_masked_file_does_not_lift_its_mask(cloche, project):
    cloche.write(project / ".env", "private\n")
    cloche.sh("git add --all", "-C", project, "--write", project / ".git")
    assert ".env" in git(cloche, project, "ls-files")
    assert cloche.sh("cat .env", "-C", project).stdout == ""


def test_a_tracked_empty_file_can_be_filled(cloche, project):
    example = cloche.write(project / ".env.example")
    git(cloche, project, "add", example)
    cloche.sh("echo A= > .env.example", "-C", project)
    assert example.read_text() == "A=\n"


@pytest.mark.parametrize("objects", ["sha1", "sha256"])
@pytest.mark.parametrize("version", [2, 3, 4])
def test_a_large_index_is_searched_exactly(cloche, version, objects):
    project = checkout(cloche, "project", f"--object-format={objects}", files=(".config",))
    folders = [f"{number:03}{'x' * (number * 7 % 240)}" for number in range(150)]
    tracked = [f"{folder}/.env.{letter}" for folder in folders for letter in "bdf"]
    blob = git(cloche, project, "rev-parse", ":.config").strip()
    entries = "".join(f"100644 {blob}\t{name}\n" for name in tracked)
    cloche.host("git", "-C", project, "update-index", "--index-info", input=entries)
    git(cloche, project, "write-tree")
    if version > 2:
        git(cloche, project, "update-index", "--skip-worktree", *tracked[::5])
    git(cloche, project, "update-index", f"--index-version={version}")
    names = [f"{folder}/.env.{letter}" for folder in folders for letter in "adfg"]
    for name in names:
        cloche.write(project / name, "A=0123456789\n")
    sources = [f"--secret=S{number}=file:{project / name}" for number, name in enumerate(names)]
    shown = cloche.sh("find . -name '.env.*' -size +0 -printf '%P\\n'", "-C", project, *sources).stdout
    assert set(shown.split()) == set(names) & set(tracked)


@pytest.mark.parametrize(
    "planting",
    [
        "git add .env",
        "git add --intent-to-add .env",
        "git update-index --add --cacheinfo 100644,$(echo guess | git hash-object -w --stdin),.env",
    ],
)
def test_a_planted_index_lifts_no_mask(cloche, planting):
    cloche.write("plain/.env", SECRET)
    cloche.sh(f"git init -q && {planting}", "-C", "plain")
    assert cloche.sh("git ls-files; cat .env", "-C", "plain").stdout == ".env\n"


@pytest.mark.parametrize(
    "planting", ["echo gitdir: {}/.git >.git", "git init -q; ln -s {}/.git/index .git/index"]
)
def test_a_borrowed_index_lifts_no_mask(cloche, project, planting):
    commit(cloche, project, ".env", SECRET)
    cloche.write("plain/.env", SECRET)
    cloche.sh(planting.format(project), "-C", "plain")
    assert cloche.sh("cat .env", "-C", "plain").stdout == ""


@pytest.mark.parametrize("objects", ["sha1", "sha256"])
@pytest.mark.parametrize("layout", ["--index-version=2", "--index-version=4", "--split-index"])
def test_a_tracked_file_is_shown_unless_it_gained_a_secret(cloche, objects, layout):
    files = (*(f"a/{number}" for number in range(200)), ".env.changed", ".env.dropped", ".env.filled")
    project = checkout(cloche, "project", f"--object-format={objects}", files=(*files, ".env.replaced"))
    commit(cloche, project, ".env.kept", SECRET)
    git(cloche, project, "config", "splitIndex.maxPercentChange", "100")
    git(cloche, project, "update-index", layout)
    for name in ".env.added", ".env.replaced":
        commit(cloche, project, name, SECRET)
    git(cloche, project, "rm", "--cached", ".env.dropped")
    cloche.write(project / ".env.changed", "PORT=80\n")
    cloche.write(project / ".env.filled", SECRET)
    shown = cloche.sh("grep -l . .env.*", "-C", project).stdout.split()
    assert shown == [".env.added", ".env.changed", ".env.kept", ".env.replaced"]


def test_converted_line_endings_are_no_change(cloche, project):
    commit(cloche, project, ".env", SECRET * 2)
    (project / ".env").unlink()
    git(cloche, project, "-c", "core.autocrlf=true", "checkout", ".env")
    assert cloche.sh("cat .env", "-C", project).stdout == SECRET.replace("\n", "\r\n") * 2


def test_a_submodules_files_go_by_its_own_index(cloche, project):
    library = checkout(cloche, "library")
    commit(cloche, library, ".env.test", SECRET)
    git(cloche, project, "submodule", "add", library, "part")
    cloche.write(project / "part/.env", SECRET)
    assert cloche.sh("grep -l . part/.env*", "-C", project).stdout == "part/.env.test\n"
    assert cloche.sh("grep -l . .env*", "-C", project / "part").stdout == ".env.test\n"


@pytest.mark.parametrize("mask", ["data", "data/customers.csv", "**/*.csv"])
def test_a_mask_over_tracked_content_hides_the_repository(cloche, project, mask):
    options = ["-C", project, "--mask", project / mask]
    script = "ls -A .git; git show HEAD:data/customers.csv"
    result = cloche.sh(script, *options, status=128)
    assert result.stdout == "" and "--read .git" in result.stderr
    assert cloche.sh(script, *options, "--read", project / ".git").stdout.endswith("tracked\n")
    for grant in ".git", ".git/refs":
        assert "git tracks it" in cloche.refused("run", *options, "--write", project / grant, "true")


@pytest.mark.parametrize("mask", ["dat", "data/new.csv", "database.bak", "absent"])
def test_a_mask_over_untracked_content_leaves_the_repository(cloche, project, mask):
    for name in "dat/file", "data/new.csv", "database.bak":
        cloche.write(project / name, "untracked")
    script = f"{GIT} commit --allow-empty --message=second"
    cloche.sh(script, "-C", project, "--mask", project / mask, "--write", project / ".git")


@pytest.mark.parametrize(
    "change",
    [
        "rm -r data",
        "git sparse-checkout set --sparse-index other",
        "git update-index --split-index",
        "git init -q data",
        "echo damaged >.git/index",
    ],
)
def test_masked_history_stays_hidden(cloche, project, change):
    cloche.host("sh", "-c", change, cwd=project)
    assert cloche.sh("ls -A .git", "-C", project, "--mask", project / "data/customers.csv").stdout == ""


def test_a_mask_hides_the_history_behind_a_pointer(cloche, project):
    git(cloche, project, "submodule", "add", checkout(cloche, "library"), "part")
    git(cloche, project, "worktree", "add", "../linked")
    linked = cloche.dir / "linked"
    for workspace, mask in (
        (project, "part"),
        (project, "part/README"),
        (project / "part", "README"),
        (linked, "data"),
    ):
        options = ["-C", workspace, "--mask", workspace / mask]
        assert cloche.run(*options, "find", project / ".git", "-type", "f").stdout == ""
        assert cloche.run(
            *options, "--read", workspace / ".git", "find", project / ".git", "-type", "f"
        ).stdout
        assert "git tracks it" in cloche.refused("run", *options, "--write", workspace / ".git", "true")


def test_a_home_that_is_a_checkout_shows_its_tracked_files(cloche):
    home = checkout(cloche, "dotfiles", files=(".ssh/config", ".vimrc"))
    for name in ".ssh/id_ed25519", ".aws/config":
        cloche.write(home / name, "private\n")
    shown = cloche.sh("grep -rl . .ssh .aws .vimrc", "-C", home, env={"HOME": str(home)}).stdout
    assert shown.split() == [".ssh/config", ".vimrc"]


@pytest.mark.parametrize("change", ["rm -r data", "git sparse-checkout set --sparse-index other"])
def test_a_mask_hides_the_history_of_what_is_missing(cloche, project, change):
    cloche.host("sh", "-c", change, cwd=project)
    options = ["-v", f"{project}:/src", "-w", "/src"]
    for mask in "**/*.csv", "data/*.csv", "d*", "**/data/**/c*", "data/customers.csv":
        for top in project, "/src":
            assert cloche.sh("ls -A .git", *options, f"--mask={top}/{mask}").stdout == "", mask
    for mask in "*.csv", "other/**/*.csv", "x*/customers.csv":
        assert "HEAD" in cloche.sh("ls -A .git", *options, f"--mask=/src/{mask}").stdout, mask


def test_a_glob_hides_the_history_of_a_nested_checkout(cloche, project):
    cloche.host("rm", "-r", project / "data")
    assert cloche.sh(f"ls -A {project}/.git", "-C", ".", "--mask=**/*.csv").stdout == ""
    assert "HEAD" in cloche.sh(f"ls -A {project}/.git", "-C", ".", "--mask=**/*.pem").stdout
