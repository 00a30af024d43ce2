"""A grant that holds the caller's home, or one of Cloche's own folders."""

from pathlib import Path

import os

import pytest

pytestmark = pytest.mark.both_users

GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]


@pytest.fixture
def home(cloche):
    for name in ".ssh/id", ".ssh/known_hosts", ".bashrc", "notes", "project/.settings":
        cloche.write(cloche.home / name, f"{name}\n")
    return cloche.home


def readable(cloche, folder, *options):
    return sorted(cloche.sh(f"grep -rhs --exclude-dir=.git . {folder}; true", *options).stdout.split())


@pytest.mark.parametrize(
    "grant", ["-C{}", "-C{}/..", "--read={}", "--write={}/..", "--input={}", "-v{0}:{0}"]
)
def test_the_homes_dot_entries_are_masked(cloche, home, grant):
    assert readable(cloche, home, grant.format(home)) == ["notes", "project/.settings"]
    assert len(readable(cloche, home, "--profile=trusted")) == 5


def test_a_grant_shows_the_dot_entry_that_it_names(cloche, home):
    options = ["-C", home, "--read", home / ".ssh/known_hosts", "-v", f"{home}/.bashrc:/bashrc:ro"]
    assert readable(cloche, ".ssh /bashrc", *options) == [".bashrc", ".ssh/known_hosts"]


def test_a_tool_in_a_dot_folder_runs(cloche, home):
    tool = cloche.write(home / ".local/bin/tool", "#!/bin/sh\necho ran\n", 0o755)
    cloche.write(home / ".local/bin/sibling")
    assert cloche.sh("tool; ls .local/bin", "-C", home, "--tool", tool).stdout == "ran\ntool\n"


def test_a_linked_dot_entry_is_masked_at_its_target(cloche, home):
    (home / ".zshrc").symlink_to("notes")
    (home / ".history").symlink_to("/dev/null")
    (home / ".programs").symlink_to("/usr")
    (home / ".again").symlink_to(".")
    assert (
        cloche.sh("cat .zshrc project/.settings; test -c /dev/null", "-C", home).stdout
        == "project/.settings\n"
    )


def test_a_workspace_that_holds_the_home_is_read_only(cloche, home):
    for workspace in home, home.parent:
        assert "--write" in cloche.sh(f"touch {home}/.profile", "-C", workspace, status=1).stderr
    cloche.sh("touch project/new; ! touch new", "-C", home, "--write", home / "project")
    cloche.sh("touch new; ! echo >> .bashrc && ! touch .ssh/new", "-C", home, "--write", home)
    cloche.sh("echo >> .settings", "-C", home / "project")


def test_what_the_homes_repository_tracks_stays(cloche, home):
    cloche.write(home / ".config/tool/shared", "shared\n")
    cloche.write(home / ".config/tool/login", "login\n")
    for command in "init -q", "add .bashrc .config/tool/shared", "commit -qm first":
        cloche.host(*GIT, *command.split(), cwd=home)
    assert readable(cloche, ".", "-C", home) == [".bashrc", "notes", "project/.settings", "shared"]
    assert cloche.sh("git status -suno; git log --format=%s", "-C", home).stdout == "first\n"


@pytest.mark.parametrize(
    ("variable", "place"), [("CLOCHE_HOME", ""), ("XDG_DATA_HOME", "cloche"), ("XDG_RUNTIME_DIR", "cloche")]
)
def test_cloches_own_state_is_out_of_reach(cloche, variable, place):
    own = cloche.dir / "deep/state" / place
    env = {variable: cloche.dir / "deep/state"}
    script = f"echo started; read line; cat {own}/file; mkdir {own}/planted; mv deep aside; true"
    worker = cloche.start("run", "-C", ".", "sh", "-c", script, env=env)
    worker.expect("started\n")
    cloche.write(own / "file", "private")
    assert "private" not in worker.wait(input="\n").stdout
    assert [path.name for path in own.iterdir()] == ["file"]
    for option in f"--read={own}", f"--write={own}/file", f"-v{own}:/own":
        assert "its own state" in cloche.refused("run", option, "true", env=env)
    assert cloche.sh(f"cat {own}/file", "--profile=trusted", env=env).stdout == "private"


def test_the_folder_in_tmp_is_hidden_whatever_the_variables_say(cloche):
    """Without the mask, tests that run meanwhile could not use their own private roots."""
    own = Path(f"/tmp/cloche-{cloche.user.uid}")
    user = f"--user={cloche.user.uid}:{cloche.user.gid}"
    others = "--mask=/tmp/test-*"
    for env in {}, {"XDG_RUNTIME_DIR": cloche.tmp}:
        result = cloche.sh(f"ls -A {own} && ! test -w {own}", "-v/tmp:/tmp", others, user, env=env)
        assert result.stdout == ""


def test_a_trusted_launchs_private_directory_is_out_of_reach(cloche):
    """The sandbox starts first, and a trusted launch comes and goes before the one that it looks for."""
    script = (
        f"echo started; read line; grep -r made-up {cloche.tmp}; find {cloche.tmp} -name home; touch seen"
    )
    worker = cloche.start("run", "-C", cloche.tmp, "sh", "-c", script)
    worker.expect("started\n")
    cloche.run("--profile=trusted", "true")
    options = ["--profile=trusted", "--secret-as-file=TOKEN", "sh", "-c", "echo started; read line"]
    trusted = cloche.start("run", *options, env={"TOKEN": "made-up-value"})
    trusted.expect("started\n")
    assert "made-up" in cloche.host("grep", "-r", "made-up", cloche.tmp).stdout
    assert worker.wait(input="\n").stdout == "started\n"
    trusted.wait(input="\n")


@pytest.mark.parametrize("option", ["--profile=trusted", "--private-root=elsewhere"])
def test_a_private_directory_in_another_root_is_out_of_reach(cloche, option):
    """The mask outlasts the first launch there, and so holds for the second."""
    root = cloche.mkdir("elsewhere")
    launch = ["run", option, "sh", "-c", "echo made-up >~/note; echo started; read line"]
    first = cloche.start(*launch, env={"TMPDIR": str(root), "XDG_RUNTIME_DIR": str(cloche.home)})
    first.expect("started\n")
    (note,) = [f"/tmp/{path.parent.name}/{path.name}" for path in root.glob("*/*")]
    worker = cloche.start(
        "run", "-C", ".", "sh", "-c", "grep -r made-up; echo looked; read line; ! grep -r made-up"
    )
    worker.expect("looked\n")
    first.wait(input="\n")
    assert not os.path.lexists(note)
    cloche.start(*launch, env={"TMPDIR": str(root)}).expect("started\n")
    assert "made-up" in cloche.host("grep", "-r", "made-up").stdout
    assert worker.wait(input="\n").stdout == "looked\n"


def test_the_note_of_a_directory_that_is_gone_is_swept(cloche):
    cloche.start("run", "--profile=trusted", "sh", "-c", "echo started; read line").expect("started\n")
    (directory,) = cloche.tmp.glob("*/*")
    note = Path("/tmp", directory.parent.name, directory.name)
    stale = note.with_name(os.urandom(5).hex())
    stale.symlink_to(directory.with_name(stale.name))
    cloche.run("--profile=trusted", "true")
    assert note.is_symlink() and not stale.is_symlink()


def test_a_trusted_worker_can_grant_its_own_folders(cloche):
    inner = f"TMPDIR={cloche.tmp} {cloche.path} run -C $XDG_DATA_HOME sh -c 'echo ran >note' && cat data/note"
    assert cloche.sh(inner, "--profile=trusted").stdout == "ran\n"


def test_trusted_launches_share_their_folder_and_leave_nothing(cloche):
    cloche.mkdir(cloche.tmp / f"cloche-private-{cloche.user.uid}").chmod(0o700)
    cloche.mkdir(cloche.tmp / f"cloche-private-{cloche.user.uid}/0123abcdef")
    cloche.host("sh", "-c", f"seq 100 | xargs -P 4 -n 1 {cloche.path} run --profile=trusted true")
    assert list(cloche.tmp.iterdir()) == []


def test_a_trusted_launch_uses_no_folder_that_others_can_write(cloche):
    cloche.mkdir(cloche.tmp / f"cloche-private-{cloche.user.uid}").chmod(0o777)
    assert "set TMPDIR" in cloche.refused("run", "--profile=trusted", "true")
