"""A worker gets none of the credentials that git's files hold or name."""

import pytest

from support import repositories
from support.checkouts import git
from support.repositories import COMMIT, TOKEN
from support.shell import Shell

project, worktree, submodule = repositories.project, repositories.worktree, repositories.submodule
pytestmark = pytest.mark.both_users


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


def test_a_writable_repository_keeps_its_credentials(cloche, project):
    git(cloche, project, "remote", "add", "origin", f"https://u:{TOKEN}@example.org/a.git")
    config = (project / ".git/config").read_text()
    script = f"{COMMIT} && cat .git/config && ! git config a.b c && ! mv .git/config .git/aside"
    assert TOKEN not in cloche.sh(script, "-C", project, "--write", project / ".git").stdout
    assert (project / ".git/config").read_text() == config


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


@pytest.mark.parametrize(
    "grant, shown",
    [
        ("--volume={home}/.ssh/key:/key:ro", "/key"),
        ("--volume={home}/.ssh:/keys:ro", "/keys/key"),
        ("--read={home}/.ssh", "{home}/.ssh/key"),
    ],
)
def test_a_key_that_is_given_on_purpose_is_shown(cloche, project, grant, shown):
    """Once the second remote is filtered, the running sandbox has judged the key again."""
    key = cloche.write(cloche.home / ".ssh/key", TOKEN)
    grant, shown = grant.format(home=cloche.home), shown.format(home=cloche.home)
    launch = "-C", project, grant, "cat", shown
    assert cloche.run(*launch, env={"GIT_SSH_COMMAND": f"ssh -i {key}"}).stdout == TOKEN
    git(cloche, project, "config", "core.sshCommand", f"ssh -i {key}")
    shell = Shell(cloche, project, grant)
    for name in "first", "second":
        git(cloche, project, "remote", "add", name, f"https://me:{TOKEN}@example.com/a")
        shell.comes_to(f"git config remote.{name}.url", "https://example.com/a\n")
    assert shell.ask(f"cat {shown}") == TOKEN


def test_a_key_in_a_wider_grant_is_masked(cloche, project):
    cloche.write(cloche.dir / "tools/key", TOKEN)
    git(
        cloche,
        project,
        "config",
        "--file",
        cloche.dir / ".gitconfig",
        "core.sshCommand",
        "ssh -i ~/tools/key",
    )
    launch = "-C", project, "-v", f"{cloche.dir}/tools:/tools:ro", "cat", "/tools/key"
    assert cloche.run(*launch, env={"HOME": str(cloche.dir)}).stdout == ""


@pytest.mark.parametrize("key", ["/dev/null", ".", "$UNSET/", "$TOP/$UNSET"])
def test_a_key_that_is_no_file_hides_nothing(cloche, project, key):
    cloche.write(project / "file", "shown")
    environment = {"GIT_SSH_COMMAND": f"ssh -i {key}", "TOP": str(project)}
    assert cloche.sh("cat file 2>/dev/null", "-C", project, env=environment).stdout == "shown"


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
