"""A repository stays the caller's: read-only, without its credentials, and no way to the rest of the host."""

import os
import signal

import pytest
from support.checkouts import GIT, checkout, git

pytestmark = pytest.mark.both_users

TOKEN = "c4nary-0f-the-repository"
COMMIT = f"{GIT} commit -q --allow-empty -m second"


def writable_files(cloche, folder, *options):
    return cloche.run(*options, "--", "find", folder, "-writable").stdout.split()


@pytest.fixture
def project(cloche):
    return checkout(cloche, "project")


@pytest.fixture
def worktree(cloche, project):
    git(cloche, project, "worktree", "add", "../linked")
    return cloche.dir / "linked"


@pytest.fixture
def submodule(cloche, project):
    git(cloche, project, "submodule", "add", checkout(cloche, "library"), "third/party")
    git(cloche, project, "commit", "--message=submodule")
    return project / "third/party"


@pytest.mark.parametrize(
    "attempt",
    [
        "echo x > .git/hooks/pre-commit",
        "echo ../elsewhere > .git/commondir",
        "git config core.fsmonitor x",
        "mv .git aside",
        COMMIT,
    ],
)
def test_git_is_read_only(cloche, project, attempt):
    assert cloche.sh(attempt, "-C", project, status=None).status != 0
    cloche.sh(attempt, "-C", project, "--profile", "trusted")


@pytest.mark.parametrize("profile", ["governed", "strict"])
def test_a_commit_needs_its_own_grant(cloche, project, profile):
    cloche.sh(
        COMMIT, "-C", project, "--profile", profile, "--write", project, "--write", cloche.dir, status=128
    )
    cloche.sh(COMMIT, "-C", project, "--profile", profile, "--write", project / ".git")
    assert git(cloche, project, "log", "-1", "--format=%s") == "second\n"


def test_every_granted_checkout_is_guarded(cloche, project):
    assert writable_files(cloche, project / ".git", "--write", project) == []
    assert writable_files(cloche, "/src/.git", "-v", f"{project}:/src") == []


def test_restricted_hides_the_repository(cloche, project, worktree):
    assert cloche.sh("ls -A .git", "-C", project, "--profile", "restricted").stdout == ""
    assert cloche.sh(f"cat .git; test ! -e {project}", "-C", worktree, "--profile", "restricted").stdout == ""


def test_no_mount_point_litters_the_checkout(cloche, project):
    cloche.write(project / ".git/info/exclude", ".env\n")
    cloche.write(project / ".env", "A=1\n")
    before = sorted(project.rglob("*"))
    script = "git status --porcelain; echo ready; read line"
    running = cloche.start("run", "-C", project, "--mask", project / "absent", "sh", "-c", script)
    assert running.expect("ready\n") == "ready\n"
    assert git(cloche, project, "status", "--porcelain") == ""
    running.signal(signal.SIGKILL)
    running.wait(-signal.SIGKILL)
    assert sorted(project.rglob("*")) == before


def test_a_linked_worktree_reads_the_shared_repository(cloche, project, worktree):
    script = f"git status --porcelain && git log --format=%s && ls -A {project}"
    assert cloche.sh(script, "-C", worktree).stdout == "first\n.git\n"
    assert writable_files(cloche, project / ".git", "-C", worktree) == []
    assert writable_files(cloche, worktree / ".git", "-C", worktree) == []
    cloche.sh(COMMIT, "-C", worktree, status=128)
    cloche.sh(COMMIT, "-C", worktree, "--write", worktree / ".git")
    assert git(cloche, project, "log", "-1", "--format=%s", "linked") == "second\n"


def test_a_worktree_inside_the_workspace_keeps_its_pointer(cloche, project):
    git(cloche, project, "worktree", "add", ".trees/inner")
    for attempt in "echo x > .trees/inner/.git", "mv .trees/inner .trees/aside", "mv .trees aside":
        assert cloche.sh(attempt, "-C", project, status=None).status != 0
    cloche.sh("echo x > .trees/inner/README", "-C", project)


def test_a_submodule_keeps_its_pointer(cloche, project, submodule):
    cloche.write(project / ".gitmodules", "")
    for attempt in "echo x > third/party/.git", "rm third/party/.git", "mv third aside":
        assert cloche.sh(attempt, "-C", project, status=None).status != 0
    assert cloche.sh("cd third/party; echo x > README; git status -s", "-C", project).stdout == " M README\n"
    cloche.sh("echo x > third/party/.git", "-C", project, "--profile", "trusted")


@pytest.mark.parametrize("folder", ["third", "third/party"])
def test_a_locked_directory_frees_no_pointer(cloche, project, submodule, folder):
    cloche.sh(f"chmod 0 {folder}", "-C", project)
    attempt = f"chmod 700 {folder}; echo x > third/party/.git"
    assert cloche.sh(attempt, "-C", project, status=None).status in (2, 125)


def test_a_submodule_with_its_repository_inside_is_guarded(cloche, project):
    inner = checkout(cloche, "project/inner")
    git(cloche, project, "submodule", "add", "./inner", "inner")
    assert (inner / ".git").is_dir()
    assert writable_files(cloche, inner / ".git", "-C", project) == []


def test_an_absent_submodule_takes_no_repository(cloche, project, submodule):
    git(cloche, project, "submodule", "deinit", "--all")
    cloche.sh("mkdir third/party/.git", "-C", project, status=1)
    cloche.sh("mkdir third/party/.git", "-C", project, "--write", project / ".git")


def test_a_submodule_is_a_workspace(cloche, project, submodule):
    script = f"git log --format=%s && test ! -e {project}/.git/config"
    assert cloche.sh(script, "-C", submodule).stdout == "first\n"
    cloche.sh(COMMIT, "-C", submodule, status=128)
    cloche.sh(COMMIT, "-C", submodule, "--write", submodule / ".git")


@pytest.mark.parametrize(
    "text",
    [
        f'[remote "o"]\n\turl = https://user:{TOKEN}@example.org/a.git\n',
        f'[remote "o"]\r\n\tpushurl = "https://{TOKEN}@example.org/a.git"\r\n',
        f'[remote "o"] url = https://me@work:\\\n{TOKEN}"@"example.org/a.git\n',
        f'[remote "o"]\n\turl = ssh://user:{TOKEN}@example.org/a.git\n',
        f'[remote "o"]\n\turl = https://user:a/{TOKEN}@example.org/a.git\n',
        f'[url "https://{TOKEN}@example.org/"]\n\tinsteadOf = https://example.org/\n',
        f'[HTTP "https://example.org/"]\n\tExtraHeader = AUTHORIZATION: basic {TOKEN}\n',
        f"[http]\n\tproxy = user:{TOKEN}@example.org:3128\n",
        f'[credential]\n\thelper = "!f() {{ echo password={TOKEN}; }}; f"\n',
        f"[credential.old]\n\tusername = {TOKEN}\n",
        f"[github]\n\ttoken = {TOKEN}\n",
        f"[sendemail]\n\tsmtpPass = {TOKEN}\n",
        f"# url = https://{TOKEN}@example.org/a.git\n",
        f"[alias]\n\tup = !git push https://a:b@example.org; git push https://{TOKEN}@example.org\n",
        f'[broken "\n\turl = https://{TOKEN}@example.org\n',
    ],
)
def test_credentials_are_left_out(cloche, project, text):
    config = project / ".git/config"
    cloche.write(config, config.read_text() + text)
    assert TOKEN not in cloche.sh("cat .git/config && git status", "-C", project).stdout
    assert TOKEN in cloche.sh("cat .git/config", "-C", project, "--profile", "trusted").stdout


def test_the_rest_of_the_config_means_the_same(cloche, project):
    config = project / ".git/config"
    text = (
        '[a "q\\"\\\\.B"] bare\n\tempty =\n\tmixed = " x " y\\t\\n\\"z\\\n  w  ; note\n[b.Old]k=1\nk=2\n'
        '[remote "o"]\nurl = ssh://git@example.org/a\nurl = git@example.org:a\n'
    )
    cloche.write(config, f"\ufeff{config.read_text()}{text}url = https://u:{TOKEN}@example.org/a@b\n")
    expected = git(cloche, project, "config", "--local", "-lz").replace(f"u:{TOKEN}@", "")
    assert cloche.sh("git config --local -lz", "-C", project).stdout == expected


def test_credentials_are_left_out_of_every_config(cloche, project, submodule, worktree):
    header = f"[http]\nextraheader = {TOKEN}\n"
    for name in "config", "extra", "modules/third/party/config", "worktrees/linked/config.worktree":
        path = project / ".git" / name
        cloche.write(path, (path.read_text() if path.exists() else "") + header)
    git(cloche, project, "config", "include.path", "extra")
    search = ["--", "grep", "-rl", TOKEN, cloche.dir]
    for options in ["-C", project], ["-C", worktree], ["-C", submodule], ["--read", project / ".git"]:
        cloche.run(*options, *search, status=1)
    assert len(cloche.run("--profile", "trusted", *search).stdout.split()) == 4


def test_an_included_config_is_read_only(cloche, project):
    cloche.write(project / "shared.config", "[a]\nb = c\n")
    git(cloche, project, "config", "include.path", "../shared.config")
    cloche.sh("echo x > shared.config", "-C", project, status=2)


def test_a_writable_repository_keeps_its_credentials(cloche, project):
    git(cloche, project, "remote", "add", "origin", f"https://u:{TOKEN}@example.org/a.git")
    config = (project / ".git/config").read_text()
    script = f"{COMMIT} && cat .git/config && ! git config a.b c && ! mv .git/config .git/aside"
    assert TOKEN not in cloche.sh(script, "-C", project, "--write", project / ".git").stdout
    assert (project / ".git/config").read_text() == config


@pytest.mark.parametrize("write", [[], ["--write", "planted/.git"]])
@pytest.mark.parametrize("target", ["private", "project/.git", "project/.git/worktrees/linked"])
def test_a_planted_pointer_shows_nothing(cloche, project, worktree, target, write):
    cloche.write("private/HEAD")
    cloche.write("planted/.git", f"gitdir: {cloche.dir / target}\n")
    assert cloche.sh("ls ..", "-C", "planted", *write).stdout == "planted\n"
    assert "private" in cloche.sh("ls ..", "-C", "planted", "--profile", "trusted").stdout


@pytest.mark.parametrize("pointer", ["planted/.git", "planted/worktrees/x"])
def test_a_planted_commondir_shows_nothing(cloche, project, pointer):
    cloche.write(f"{pointer}/HEAD")
    cloche.write(f"{pointer}/commondir", f"{project}/.git\n")
    cloche.write(f"{pointer}/gitdir", f"{cloche.dir}/planted/.git\n")
    if pointer != "planted/.git":
        cloche.write("planted/.git", f"gitdir: {cloche.dir / pointer}\n")
    assert cloche.sh("ls ..", "-C", "planted", "--write", "planted/.git").stdout == "planted\n"


def test_a_planted_link_shows_nothing(cloche, project):
    link = cloche.mkdir("planted") / ".git"
    link.symlink_to(cloche.mkdir("private"))
    assert cloche.sh("ls ..", "-C", "planted").stdout == "planted\n"
    assert "private" in cloche.sh("ls ..", "-C", "planted", "--profile", "trusted").stdout
    assert "is a link" in cloche.refused("run", "-C", "planted", "--write", link, "true")
    link.unlink()
    link.symlink_to(project / ".git")
    assert "could replace" in cloche.refused("run", "-C", "planted", "true")
    assert cloche.sh("ls ..", "-C", "planted", "--profile", "strict").stdout == "planted\n"


def test_planted_fifos_and_loops_do_not_stall_a_launch(cloche):
    modules = cloche.mkdir(".git/modules")
    for name in "a", "b", "c":
        (modules / name).symlink_to(".")
    cloche.write(".git/config", "[include]\n" + "path = config\n" * 9 + "path = index\n")
    for name in ".git/index", ".git/commondir", ".gitmodules":
        os.mkfifo(cloche.dir / name)
    cloche.write(".env", "private")
    assert cloche.sh("cat .env", "-C", ".").stdout == ""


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


@pytest.mark.parametrize("helper", ["store --file=.git/passwords", "store --file '{}/.git/passwords'"])
def test_a_credential_store_is_masked(cloche, project, helper):
    store = cloche.write(project / ".git/passwords", TOKEN)
    git(cloche, project, "config", "credential.helper", helper.format(project))
    assert cloche.run("-C", project, "cat", store).stdout == ""
    assert cloche.run("-C", project, "--read", store, "cat", store).stdout == TOKEN


def test_a_key_with_a_hyphen_is_left_out(cloche, project):
    git(cloche, project, "config", "review.api-key", TOKEN)
    assert TOKEN not in cloche.run("-C", project, "cat", ".git/config").stdout


def test_a_failed_commit_is_told_what_it_needs(cloche, project):
    cloche.write(cloche.home / ".gitconfig", "[user]\nname = Tester\nemail = tester@example.org\n")
    commit = ["-C", project, "git", "commit", "--allow-empty", "--message=second"]
    volume = "~/.gitconfig:{worker}/home/.gitconfig:ro"
    assert f"--write .git and an author; -v {volume}" in cloche.run(*commit, status=128).stderr
    cloche.run("--write", project / ".git", "-v", volume.replace("~", str(cloche.home)), *commit)
    assert git(cloche, project, "log", "-1", "--format=%an") == "Tester\n"


def test_git_in_a_subfolder_is_pointed_to_the_top(cloche, project):
    folder = cloche.mkdir(project / "part")
    assert cloche.run("-C", folder, "git", "status", status=128).stderr.endswith(
        f"-C {project} -w {folder}\n"
    )
    cloche.run("-C", project, "-w", folder, "git", "status")
