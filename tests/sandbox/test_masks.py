"""A mask holds under every spelling."""

import itertools

import pytest

pytestmark = pytest.mark.both_users


@pytest.fixture(autouse=True)
def files(cloche):
    cloche.write("a/b/keys/id", "private\n")
    cloche.write("a/b/open", "public\n")
    (cloche.dir / "to-keys").symlink_to("a/b/keys")
    (cloche.dir / "to-a").symlink_to(cloche.dir / "a")


@pytest.mark.parametrize("profile", ["governed", "strict", "restricted"])
@pytest.mark.parametrize(
    "mask",
    [
        "a/b/keys",
        "a/b/keys/",
        "a/b/keys/id",
        "to-keys",
        "to-a/b/keys/id",
        "to-keys/../keys",
        "a/*/k?ys",
        "**/id",
    ],
)
def test_every_spelling_is_masked(cloche, profile, mask):
    script = "cat a/b/keys/id to-keys/id to-a/b/keys/id /again/b/keys/id; cat /again/b/open"
    options = ["-C", ".", "--profile", profile, "-v", "to-a:/again:ro", "--read", "a/b", "--mask", mask]
    assert cloche.sh(script, *options).stdout == "public\n"
    assert cloche.sh(script, "-C", ".", "--profile", "trusted", status=1).stdout == "private\n" * 3


@pytest.mark.parametrize(
    "target, named",
    [("/again", "/again"), *itertools.product(["{worker}/again", "/worker/again"], repeat=2)],
)
def test_a_mask_may_name_the_place_in_a_volume(cloche, target, named):
    script = "grep -rh . " + target.replace("{worker}", "/worker")
    for mask in f"{named}/b/keys", f"{named}/**/id":
        assert cloche.sh(script, "-v", f"a:{target}", "--mask", mask).stdout == "public\n"


@pytest.mark.parametrize("mask", ["{worker}/home/.ssh", "{worker}/**/id"])
def test_a_mask_in_the_private_directory_needs_a_volume(cloche, mask):
    result = cloche.sh("true", "-v", "a:{worker}/again", "--mask", mask, status=125)
    assert f"cannot mask {mask}: it lies in no volume" in result.stderr


@pytest.mark.parametrize("mask", ["/bin/tac", "/usr/bin/tac"])
def test_a_mask_holds_in_a_merged_usr(cloche, mask):
    assert cloche.sh("cat /bin/tac /usr/bin/tac", "--mask", mask).stdout == ""


@pytest.mark.parametrize(
    "attempt",
    ["touch a/b/keys/new", "rm -r a/b/keys", "mv a/b/keys a/b/aside", "mv a/b a/aside", "mv a aside"],
)
def test_a_mask_cannot_be_changed_or_moved(cloche, attempt):
    cloche.sh(attempt, "-C", ".", "--mask", "a/b/keys", status=1)
    cloche.sh(attempt, "-C", ".", "--profile", "trusted")


def test_a_masked_file_is_neither_written_nor_linked(cloche):
    script = "chmod u+w a/b/open; echo x > a/b/open; ln a/b/open a/b/alias; echo x > a/b/new"
    cloche.sh(script, "-C", ".", "--mask", "a/b/open")
    assert (cloche.dir / "a/b/open").read_text() == "public\n"
    assert sorted(path.name for path in (cloche.dir / "a/b").iterdir()) == ["keys", "new", "open"]


def test_a_grant_below_a_mask_shows_just_that(cloche):
    options = ["-C", ".", "--mask", "a", "--write", "a/b/open"]
    assert cloche.sh("echo x > a/b/open; find a", *options).stdout.split() == ["a", "a/b", "a/b/open"]
    assert (cloche.dir / "a/b/open").read_text() == "x\n"


def test_a_mask_beats_a_grant_of_the_same_path(cloche):
    assert cloche.sh(f"cat {cloche.dir}/a/b/open", "--read", "a/b/open", "--mask", "a/b/open").stdout == ""


def test_a_mask_holds_below_a_grant_below_a_mask(cloche):
    options = ["-C", ".", "--mask", "a", "--read", "a/b", "--mask", "a/b/keys"]
    assert cloche.sh("grep -rh . a", *options).stdout == "public\n"


@pytest.mark.parametrize("mask", ["a/b/keys", "**/id"])
def test_a_locked_parent_lifts_no_mask(cloche, mask):
    cloche.sh("chmod 0 a", "-C", ".", "--mask", mask)
    result = cloche.sh("chmod 700 a; cat a/b/keys/id", "-C", ".", "--mask", mask, status=None)
    assert result.stdout == ""
    assert cloche.user.is_root or "chmod u+rx" in result.stderr


@pytest.mark.parametrize(
    "option", ["--secret=TOKEN=file:a/file", "--secrets-file=a/file", "--env-file=a/file"]
)
def test_a_file_that_gave_a_secret_is_masked(cloche, option):
    cloche.write("a/file", "TOKEN=0123456789\n")
    assert cloche.sh("wc -c < a/file", "-C", ".", option).stdout == "0\n"
    assert cloche.sh("wc -c < a/file", "-C", ".", option, "--read", "a/file").stdout == "17\n"
    assert cloche.sh("wc -c < a/file", "-C", ".", option, "--profile", "trusted").stdout == "17\n"


@pytest.mark.parametrize(
    ("mask", "remedy"), [("~/.aws", "write $HOME"), ("~/.aws/*", "write $HOME"), ("*.{pem,key}", "for each")]
)
def test_a_mask_that_needs_a_shell_is_refused(cloche, mask, remedy):
    assert remedy in cloche.refused("run", "-C", ".", f"--mask={mask}", "true")


@pytest.mark.parametrize("mask", ["build/../site.key", "build/../*.key"])
def test_a_mask_that_leads_through_a_missing_folder_is_refused(cloche, mask):
    cloche.write("site.key", "private")
    command = "-C", ".", "--mask", mask, "cat", "site.key"
    assert "follows a folder that is missing" in cloche.refused("run", *command)
    cloche.mkdir("build")
    assert cloche.run(*command).stdout == ""


@pytest.mark.parametrize("folder", ["[id]", "~", "{a,b}"])
def test_a_folder_that_looks_like_a_pattern_is_masked(cloche, folder):
    file = cloche.write(f"app/{folder}/site.key", "private")
    assert cloche.run("-C", ".", "--mask", f"app/{folder}/*.key", "cat", file).stdout == ""
