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


def test_a_sparse_submodule_is_found(cloche, project, submodule):
    git(cloche, submodule, "sparse-checkout", "set", "part")
    assert "worktree =" not in (project / ".git/modules/third/party/config").read_text()
    assert cloche.sh("git log --format=%s", "-C", submodule).stdout == "first\n"
    git(cloche, project, "rm", "--cached", "third/party", ".gitmodules")
    cloche.write(project / ".gitmodules", "")
    cloche.sh("echo x > third/party/.git", "-C", project, status=2)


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
        f'[remote "o"]\n\turl = https://example.org/a.git?access_token={TOKEN}\n',
        f'[url "https://example.org/?x=1&private_token={TOKEN}"]\n\tinsteadOf = o:\n',
        f"[github]\n\ttoken = {TOKEN}\n",
        f"[core]\n\tsshCommand = sshpass -p {TOKEN} ssh\n",
        f"# sshCommand = /usr/bin/sshpass -vp{TOKEN} ssh\n",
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
    cloche.write(project / "team.config", "[a]\nb = c\n")
    git(cloche, project, "config", "include.path", "../team.config")
    cloche.sh("echo x > team.config", "-C", project, status=2)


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


@pytest.mark.parametrize("helper", ["store --file=.git/passwords", "store --file '{}/.git/passwords'"])
def test_a_credential_store_is_masked(cloche, project, helper):
    store = cloche.write(project / ".git/passwords", TOKEN)
    git(cloche, project, "config", "credential.helper", helper.format(project))
    assert cloche.run("-C", project, "cat", store).stdout == ""
    assert cloche.run("-C", project, "--read", store, "cat", store).stdout == TOKEN


def test_a_key_with_a_hyphen_is_left_out(cloche, project):
    git(cloche, project, "config", "review.api-key", TOKEN)
    assert TOKEN not in cloche.run("-C", project, "cat", ".git/config").stdout


@pytest.mark.parametrize("name", ["alice", "first.last%40example.org", "contoso-engineering-team"])
def test_a_bare_user_name_is_no_credential(cloche, project, name):
    url = f"https://{name}@example.org/a.git"
    git(cloche, project, "remote", "add", "origin", url)
    script = "git config a.b c && git remote get-url origin"
    assert cloche.sh(script, "-C", project, "--write", project / ".git").stdout == f"{url}\n"


def test_a_remote_loses_only_its_token(cloche, project):
    url = f"https://example.org/a.git?access_token={TOKEN}"
    git(cloche, project, "remote", "add", "origin", url)
    git(cloche, project, "update-ref", "-m", f"clone: from {url}", "refs/heads/copy", "HEAD")
    cloche.write(project / ".git/FETCH_HEAD", f"{'0' * 40}\t\tbranch 'main' of {url}\n")
    script = f"! grep -r {TOKEN} .git && git remote get-url origin && git log -g --format=%gs copy"
    assert cloche.sh(script, "-C", project).stdout.split("\n") == [
        "https://example.org/a.git",
        "clone: from https://example.org/a.git",
        "",
    ]


def test_a_token_from_a_command_line_is_left_out_of_the_logs(cloche, project):
    """Git notes the arguments of a pull as they are, and no config ever holds this URL."""
    url = f"https://me:{TOKEN}@example.org/a.git"
    git(cloche, project, "-c", f"url.{project}.insteadOf={url}", "pull", url, "HEAD:refs/heads/a/copy")
    assert TOKEN in (project / ".git/logs/refs/heads/a/copy").read_text()
    script = f"! grep -r {TOKEN} .git && git log -g --format=%gs a/copy"
    assert "https://example.org/a.git" in cloche.sh(script, "-C", project).stdout


def test_a_config_included_from_the_home_is_filtered(cloche, project):
    cloche.write(project / "extra", f"[http]\nextraheader = {TOKEN}\n[a]\nb = kept\n")
    git(cloche, project, "config", "include.path", "~/project/extra")
    shown = cloche.run("-C", project, "cat", "extra", env={"HOME": str(cloche.dir)}).stdout
    assert "kept" in shown and TOKEN not in shown


@pytest.mark.parametrize("config", ["project/.git/config", ".gitconfig", ".config/git/config"])
@pytest.mark.parametrize(
    "setting, name",
    [
        ("credential.helper=store --file ~/project/passwords", "passwords"),
        ("credential.helper=store --file=$HOME/project/passwords", "passwords"),
        ('credential.https://a.example.helper=store --file "${HOME}/project/pass words"', "pass words"),
        ("credential.helper=store --file .git/passwords", ".git/passwords"),
        ("credential.helper=store --fi passwords", "passwords"),
        ("credential.helper=store --file=other --f=passwords", "passwords"),
        ("credential.helper=store", "../.git-credentials"),
        ("http.cookieFile=~/project/cookies", "cookies"),
        ("core.sshCommand=ssh -i ~/project/key", "key"),
    ],
)
def test_a_store_is_masked_wherever_it_is_named(cloche, project, config, setting, name):
    store = cloche.write(project / name, TOKEN).resolve()
    cloche.mkdir(".config/git")
    launch = ["-C", project, "-v", f"{store}:/store:ro", "cat", "/store"]
    home = {"HOME": str(cloche.dir)}
    git(cloche, project, "config", "--file", cloche.dir / config, *setting.split("=", 1))
    assert cloche.run(*launch, env=home).stdout == ""
    assert cloche.run("--read", store, *launch, env=home).stdout == TOKEN


@pytest.mark.parametrize(
    "command, masked",
    [
        ("ssh -i key -F config", ["key"]),
        ("/usr/bin/ssh -4vikey -p 22 -i 'other key'", ["key", "other key"]),
        ("ssh -o IdentityFile=key -oidentityfile=%d/project/pass", ["key", "pass"]),
        ("""ssh -o 'IdentityFile "other key"' -o UserKnownHostsFile=config""", ["other key"]),
        ("sshpass -f pass ssh -f config", ["pass"]),
        ("sshpass -P word -vfpass ssh -i $HOME/project/key", ["key", "pass"]),
        ("env -i ssh -l -i config -i key.pub", []),
        ("sh -c 'exec ssh -i key \"$@\"' sh", ["key"]),
        ("ssh -o 'ProxyCommand=sshpass -f pass ssh -W %h:%p gate'", ["pass"]),
    ],
)
def test_the_keys_and_passwords_of_ssh_are_masked(cloche, project, command, masked):
    names = ["config", "key", "key.pub", "other key", "pass", "ssh"]
    for name in names:
        cloche.write(project / name, TOKEN)
    launch, home = ["-C", project, "grep", "-L", TOKEN, *names], {"HOME": str(cloche.dir)}
    assert cloche.run(*launch, env=home | {"GIT_SSH_COMMAND": command}).stdout.splitlines() == masked
    git(cloche, project, "config", "core.sshCommand", command)
    assert cloche.run(*launch, env=home).stdout.splitlines() == masked


def test_the_callers_config_is_filtered_too(cloche):
    config = cloche.write(cloche.home / ".gitconfig", f"[user]\nname = Tester\n[github]\ntoken = {TOKEN}\n")
    launch = ["-v", f"{config}:{{worker}}/home/.gitconfig:ro", "git", "config", "--global", "--list"]
    assert cloche.run(*launch).stdout == "user.name=Tester\n"
    assert TOKEN in cloche.run("--read", config, *launch).stdout


def test_the_systems_config_is_filtered(cloche):
    """The test's own /etc, in a mount namespace of its own."""
    cloche.write("etc/gitconfig", f"[a]\nb = kept\n[http]\nextraheader = {TOKEN}\n")
    mapped = [] if cloche.host("id", "-u").stdout == "0\n" else ["--map-current-user", "--keep-caps"]
    dropping = ["setpriv", "--inh-caps=-all", "--ambient-caps=-all"] if mapped else []
    script = 'mount --bind etc /etc && exec "$@" run git config --system --list'
    result = cloche.host("unshare", "--mount", *mapped, "sh", "-c", script, "sh", *dropping, cloche.path)
    assert result.stdout == "a.b=kept\n"


@pytest.mark.parametrize("scope", ["--local", "--global"])
@pytest.mark.parametrize("spelling", [".hooks", "{}/.hooks", ".hooks/_"])
def test_the_hooks_directory_is_read_only(cloche, project, scope, spelling):
    hooks = cloche.mkdir(project / ".hooks")
    git(cloche, project, "config", scope, "core.hooksPath", spelling.format(project))
    for write in [], ["--write", project / ".git"]:
        cloche.sh("! touch .hooks/pre-commit && ! mv .hooks aside && touch other", "-C", project, *write)
    cloche.sh("touch .hooks/pre-commit", "-C", project, "--write", hooks)


def test_hooks_are_read_only_in_worktrees_and_submodules(cloche, project, worktree, submodule):
    for folder in project, submodule:
        git(cloche, folder, "config", "core.hooksPath", f"{folder.name}-hooks")
    for workspace, hooks in (worktree, worktree / "project-hooks"), (project, submodule / "party-hooks"):
        assert writable_files(cloche, cloche.mkdir(hooks), "-C", workspace) == []


def test_settings_from_the_environment_count(cloche, project):
    cloche.write(project / "passwords", TOKEN)
    included = cloche.write("included", "[credential]\nhelper = store --file passwords\n")
    env = {"GIT_CONFIG_COUNT": "2"}
    for number, (key, value) in enumerate([("core.hooksPath", "hooks"), ("include.path", str(included))]):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    assert (
        cloche.sh("test -d hooks && ! touch hooks/pre-commit && cat passwords", "-C", project, env=env).stdout
        == ""
    )


def test_a_submodules_url_loses_its_password(cloche, project):
    text = f'[submodule "a"]\n\tpath = a\n\turl = https://user:{TOKEN}@example.org/a.git\n'
    modules = cloche.write(project / ".gitmodules", text)
    assert cloche.run("-C", project, "cat", modules).stdout == text.replace(f"user:{TOKEN}@", "")
    assert cloche.run("-C", project, "--read", modules, "cat", modules).stdout == text
    git(cloche, project, "add", modules)
    assert cloche.run("-C", project, "cat", modules).stdout == text


def test_the_list_of_submodules_is_read_only(cloche, project, submodule):
    cloche.sh("true > .gitmodules", "-C", project, status=2)
    cloche.sh("true > .gitmodules", "-C", project, "--write", project / ".git")


@pytest.mark.parametrize("granted", ["workspace", "worktree", "volume", "masked"])
def test_unseen_worktrees_are_not_pruned(cloche, project, worktree, granted):
    for name in "second", "gone":
        git(cloche, project, "worktree", "add", "--detach", f"../{name}")
    git(cloche, project, "worktree", "add", "inner")
    cloche.host("rm", "-r", "gone")
    second = cloche.dir / "second"
    git(cloche, second, "commit", "--allow-empty", "--message=detached")
    cloche.write(second / "staged", "only in the index\n")
    git(cloche, second, "add", "staged")
    options = {
        "workspace": ["-C", project, "--write", project / ".git"],
        "worktree": ["-C", worktree, "--write", worktree / ".git"],
        "volume": ["-v", f"{project}:/src", "-v", f"{project}/.git:/src/.git:rw", "-w", "/src"],
        "masked": ["-C", project, "--write", project / ".git", "--mask", project / "inner"],
    }[granted]
    script = (
        "git worktree prune && git -c gc.worktreePruneExpire=now -c gc.reflogExpire=now gc -q --prune=now"
    )
    assert cloche.sh(script, *options).stderr == ""
    assert sorted(os.listdir(project / ".git/worktrees")) == ["inner", "linked", "second"]
    assert git(cloche, second, "log", "-1", "--format=%s") == "detached\n"
    assert git(cloche, second, "show", ":staged") == "only in the index\n"
    assert str(second) in git(cloche, project, "worktree", "list")


@pytest.fixture
def nested(cloche, project):
    return checkout(cloche, "project/build/clone")


def test_a_nested_repository_is_guarded(cloche, project, nested):
    git(cloche, nested, "remote", "add", "origin", f"https://u:{TOKEN}@example.org/a.git")
    for workspace in project, cloche.dir:
        assert writable_files(cloche, nested / ".git", "-C", workspace) == []
        cloche.sh(f"! grep -r {TOKEN} . && ! mv {nested} aside && touch {nested}/new", "-C", workspace)
    assert cloche.run("-C", project, "--profile=restricted", "ls", "-A", nested / ".git").stdout == ""


@pytest.mark.parametrize("grant", ["build/clone/.git", "build", ".git"])
def test_a_nested_repository_can_be_granted(cloche, project, nested, grant):
    cloche.sh(f"cd build/clone && {COMMIT}", "-C", project, "--write", project / grant)
    assert git(cloche, nested, "log", "-1", "--format=%s") == "second\n"


def test_a_nested_repositorys_submodules_follow_its_grant(cloche, project, submodule):
    cloche.sh(f"cd {submodule} && {COMMIT}", "-C", cloche.dir, status=128)
    cloche.sh(f"cd {submodule} && {COMMIT}", "-C", cloche.dir, "--write", project / ".git")


def test_a_git_that_is_only_a_marker_can_be_removed(cloche, project):
    cloche.write(project / "cache/.git")
    cloche.sh("rm -r cache", "-C", project)


@pytest.mark.parametrize("hooks", [".hooks", "tools/git/hooks/", ".husky/_", "README/hooks"])
def test_a_missing_hooks_directory_cannot_be_made(cloche, project, hooks):
    git(cloche, project, "config", "core.hooksPath", hooks)
    cloche.run("-C", project, "--profile=strict", "true")
    cloche.host(cloche.path, "plan", "-C", project, "true")
    assert sorted(path.name for path in project.iterdir()) == [".git", "README"]
    top = hooks.split("/")[0]
    plant = f"mv {top} aside; mkdir -p {hooks}; ! touch {hooks}/pre-commit && touch other && rm other"
    cloche.sh(plant, "-C", project)
    assert (project / top).stat().st_uid == project.stat().st_uid
    assert git(cloche, project, "status", "--porcelain") == ""


def test_no_hooks_directory_is_made_where_the_worker_could_not(cloche, project):
    for hooks in "../outside", ".git/more", "/dev/null":
        git(cloche, project, "config", "core.hooksPath", hooks)
        cloche.sh("echo >/dev/null", "-C", project)
    assert not (cloche.dir / "outside").exists() and not (project / ".git/more").exists()


@pytest.mark.parametrize("link", ["../scripts .git/hooks", "../../scripts/pre-commit .git/hooks/pre-commit"])
def test_what_a_hook_links_to_is_read_only(cloche, project, link):
    hook = cloche.write(project / "scripts/pre-commit", "true")
    cloche.host(
        "sh", "-c", f"rm -rf .git/hooks; mkdir -p $(dirname {link.split()[1]}); ln -s {link}", cwd=project
    )
    cloche.sh(f"! touch {hook} && ! mv scripts aside", "-C", project)
    cloche.sh(f"touch {hook}", "-C", project, "--write", hook)


@pytest.mark.parametrize(
    "setup",
    [
        "git config core.hooksPath tools/link",
        "rm -rf .git/hooks; ln -s ../tools/link .git/hooks",
        "mkdir -p .git/hooks; ln -s ../../tools/link/pre-commit .git/hooks",
        "mkdir own; ln -s ../tools/link/pre-commit own; git config core.hooksPath own",
        "touch scripts/config; git config include.path ../tools/link/config",
    ],
)
def test_a_replaceable_link_on_the_way_to_the_hooks_is_refused(cloche, project, setup):
    cloche.write(project / "scripts/pre-commit", "true")
    cloche.host("sh", "-c", f"mkdir tools; ln -s ../scripts tools/link; {setup}", cwd=project)
    assert f"--write {project}/tools" in cloche.refused("run", "-C", project, "true")
    for option in f"--write={project}/tools", "--profile=strict":
        cloche.run("-C", project, option, "true")


def test_what_a_hook_in_the_named_directory_links_to_is_read_only(cloche, project):
    hook = cloche.write(project / "scripts/pre-commit", "true")
    setup = "mkdir own; ln -s ../scripts/pre-commit own; git config core.hooksPath own"
    cloche.host("sh", "-c", setup, cwd=project)
    cloche.sh(f"! touch {hook} && ! mv scripts aside && touch scripts/other", "-C", project)


@pytest.mark.parametrize(
    "setup",
    [
        "mkdir -p .git/hooks; ln -s ../../scripts/pre-commit .git/hooks",
        "rm -rf .git/hooks; ln -s ../scripts .git/hooks",
        "mkdir own; ln -s ../scripts/pre-commit own; git config core.hooksPath own",
        "ln -s ../scripts/pre-commit .git/team; git config include.path team",
    ],
)
def test_the_missing_target_of_a_link_that_git_obeys_cannot_be_made(cloche, project, setup):
    cloche.host("sh", "-c", setup, cwd=project)
    cloche.sh("mkdir -p scripts; ! echo true > scripts/pre-commit && ! mv scripts aside", "-C", project)
    git(cloche, project, "commit", "--allow-empty", "-m", "what holds the place is no hook")


def test_links_among_the_hooks_are_fine(cloche, project):
    cloche.write(project / "hooks/pre-commit", "true")
    setup = "rm -rf .git/hooks; ln -s ../hooks .git/hooks; ln -s pre-commit hooks/pre-push"
    cloche.host("sh", "-c", setup, cwd=project)
    cloche.sh("! rm hooks/pre-push", "-C", project)


def test_an_included_config_is_read_only_even_if_missing_or_empty(cloche, project):
    git(cloche, project, "config", "include.path", "../team.config")
    for _ in range(2):
        cloche.sh("! touch team.config", "-C", project)
    cloche.sh("touch team.config", "-C", project, "--write", project / "team.config")
