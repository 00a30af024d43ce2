"""What a sandbox hides in the workspace without being asked."""

import os
import socket
from contextlib import closing

import pytest

pytestmark = pytest.mark.both_users

GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]


def test_env_files_are_masked_by_default(cloche):
    masked = [".env", ".env.local", "apps/web/.env", ".config/a/b/c/.env.production", "settings"]
    rest = [".envrc", ".env.d/python", ".env.example", "apps/.env.local.sample", "node_modules/a/.env"]
    for name in masked + rest:
        cloche.write(name, f"{name}\n")
    (cloche.dir / "apps/.env.linked").symlink_to("../settings")
    script = f"cat {' '.join(masked + rest)} apps/.env.linked"
    for profile in "governed", "strict", "restricted":
        assert cloche.sh(script, "-C", ".", "--profile", profile).stdout.split() == rest
    assert cloche.sh(script, "-C", ".", "--read", "apps/web/.env").stdout.split() == ["apps/web/.env", *rest]
    assert cloche.sh(script, "-C", ".", "--read", "apps").stdout.split() == rest
    assert len(cloche.sh(script, "-C", ".", "--profile", "trusted").stdout.split()) == 11


def test_a_nested_env_file_cannot_be_moved_out_of_the_search(cloche):
    cloche.write("apps/web/.env", "A=1\n")
    cloche.sh("mv apps node_modules || mv apps/web node_modules || rm apps/web/.env", "-C", ".", status=1)
    cloche.sh('touch new; python3 -c \'import os; os.rename("new", "apps/web/new")\'', "-C", ".")


SECRET: dict[str, str | bytes] = {
    ".envrc": "use nix\nexport API_TOKEN='made-up-value'\n",
    ".envrc.local": "A=1 DB_PASSWORD=made-up-value make\n",
    "prod.env": "\ufeffDATABASE=postgres://app:made-up@db/app\r\n",
    "old.env": "# API_KEY=made-up-value\n",
    "phrase.env": "PASSPHRASE_SECRET=my made up phrase\n",
    "default.env": "API_TOKEN=${API_TOKEN:-made-up-value}\n",
    "dollar.env": "PASSWORD=$2b$12$madeup\n",
    "shape.env": "GH=ghp_" + "a1B2c3" * 6 + "\n",
    "wide.env": "API_TOKEN=made-up-value\n".encode("utf-16"),
    "key.env": 'K="-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----"\n',
    "query.env": "URL=${SITE}/hook?token=made-up-value\n",
    "random.env": "SALT=q8Zr3LmX0vTb7KdWn5YcH2sPj9GfA4uE\n",
    ".yarnrc": '"//example.org/:_authToken" "abc"\n',
    ".yarnrc.yml": "npmAuthIdent: me:abc\n",
    ".env~": "API_TOKEN=made-up-value",
    ".dev.vars": 'SECRET_KEY = "made-up-value"\n',
    ".netrc": "machine example.org login me password abc\n",
    "_netrc": "machine example.org\n\tlogin me\n\tpassword abc\n",
    ".pgpass": "db:5432:*:app:abc\n",
    ".git-credentials": "https://me:abc@example.org\n",
    ".my.cnf": "[client]\npassword = abc\n",
}
HARMLESS: dict[str, str | bytes] = {
    ".envrc": 'use flake\nlayout python3\nPATH_add bin\nexport API_TOKEN="$(pass show api)"\n',
    ".envrc.nix": 'source_url "https://example.org/rc" "sha256-q8Zr3LmX0vTb7KdWn5YcH2sPj9GfA4uEq8Zr3Lm="\n',
    "ci.env": "# The password is elsewhere\nAPI_TOKEN=${API_TOKEN}\nDB_PASSWORD=$DB_PASSWORD\nAPI_KEY=\n",
    "url.env": "DATABASE=postgres://app:${PASSWORD}@db:5432/app\nSITE=https://example.org:8443/a\n",
    ".dev.vars.example": "API_TOKEN=your-token-here\n",
    ".npmrc": "@a:registry=https://example.org/api/v4/npm/\n//example.org/:_authToken=${NPM_TOKEN}\n",
    ".env": "",
}


def test_other_settings_are_masked_if_they_hold_a_secret(cloche):
    for folder, files in ("secret", SECRET), ("harmless", HARMLESS):
        for name, content in files.items():
            cloche.write(f"{folder}/{name}", content)
    assert cloche.sh("find secret -type f -size +0", "-C", ".").stdout == ""
    assert cloche.sh("find harmless ! -writable", "-C", ".").stdout == ""
    lifted = cloche.sh(
        "find secret -type f -size +0", "-C", ".", *(f"--read=secret/{name}" for name in SECRET)
    )
    assert len(lifted.stdout.split()) == len(SECRET)


@pytest.mark.parametrize(
    ("name", "content", "shown"),
    [
        (
            ".npmrc",
            "registry=https://example.org/npm/\n//example.org/npm/:_authToken=abc\n_auth = YTpi\n"
            "//b.example.org/:_authToken=${TOKEN}\n@b:registry=https://me:abc@b.example.org/\n"
            "save-exact=true",
            "registry=https://example.org/npm/\n//b.example.org/:_authToken=${TOKEN}\n"
            "@b:registry=https://b.example.org/\nsave-exact=true",
        ),
        (
            ".pypirc",
            "[distutils]\nindex-servers =\n  a\n[a]\n  password: abc\n  username = __token__\n"
            "[b]\npassword =\n  abc\n",
            "[distutils]\nindex-servers =\n  a\n[a]\n  username = __token__\n[b]\npassword =\n",
        ),
    ],
    ids=["npm", "pip"],
)
def test_a_registrys_settings_are_filtered(cloche, name, content, shown):
    file = cloche.write(f"packages/a/{name}", content, 0o600)
    assert cloche.run("-C", ".", "cat", file).stdout == shown
    assert cloche.run("-C", ".", "--read", file, "cat", file).stdout == content


@pytest.mark.parametrize("name", ["npmAuthToken", "npmAuthIdent", '"npmAuthToken"'])
def test_a_token_on_the_lines_below_its_name_is_filtered(cloche, name):
    token, rest = "3f2b8c1e-77aa-4c19-9d0e-5b6a1c2d3e4f", "    npmAlwaysAuth: true\n"
    styles = "", " >-", " |", " |2+ # why", " # why", " &token", " !!str", ' "', "\n", "\n# why"
    for number, style in enumerate(styles):
        cloche.write(f"{number}/.yarnrc.yml", f"npmScopes:\n  a:\n    {name}:{style}\n      {token}\n{rest}")
    shown = cloche.sh("cat */.yarnrc.yml", "-C", ".").stdout
    assert token not in shown and shown.count(rest) == len(styles)


def test_a_reference_on_the_line_below_its_name_is_no_secret(cloche):
    content = "npmAuthToken: >-\n  ${NPM_TOKEN}\n"
    assert cloche.run("-C", ".", "cat", cloche.write(".yarnrc.yml", content)).stdout == content


@pytest.mark.parametrize("unit", ["a=b,", "a:b ", "'", "password ", "a://", "${", "1:"])
def test_a_hostile_file_is_judged_quickly(cloche, unit):
    cloche.write(".envrc", unit * (1_000_000 // len(unit)))
    cloche.run("-C", ".", "true")


def test_tracked_files_stay(cloche):
    for name in "a/.env", "a/ci.env", "a/.npmrc", "b/.env":
        cloche.write(name, f"API_TOKEN=made-up-{name}\n")
    for command in "init -q", "add a", "commit -qm first":
        cloche.host(*GIT, *command.split())
    assert cloche.sh("git status --short; cat b/.env", "-C", ".").stdout == "?? b/\n"


def test_sockets_and_fifos_are_masked(cloche):
    run = cloche.mkdir("run")
    os.mkfifo(run / "fifo")
    connect = "import socket; socket.socket(socket.AF_UNIX).connect('run/socket')"
    with closing(socket.socket(socket.AF_UNIX)) as server:
        server.bind(str(run / "socket"))
        server.listen()
        cloche.user.own(run / "socket")
        assert "run/socket, run/fifo" in cloche.python(connect, "-C", ".", status=1).stderr
        cloche.python(connect, "-C", ".", "--read", "run/socket")
        cloche.python(connect.replace("run/", "/"), "-C", ".", "-v", "run/socket:/socket")
    cloche.sh("test -p run/fifo", "-C", ".", status=1)
    cloche.sh("test -p run/fifo", "-C", ".", "--write", "run/fifo")


def test_a_build_that_copies_env_files_cleans_and_rebuilds(cloche):
    cloche.write(".env", "API_TOKEN=made-up-value\n")
    cloche.write(".env.example", "API_TOKEN=your-token-here\n")
    cloche.write(".npmrc", "_auth=abc\nsave-exact=true\n")
    for clean in "true", "true", "rm -r dist":
        cloche.sh(f"{clean} && mkdir -p dist/app && cp .env .env.example .npmrc dist/app", "-C", ".")


@pytest.mark.parametrize("mode", ["0", "100", "400"])
def test_a_locked_folder_lifts_no_default_mask(cloche, mode):
    cloche.write("apps/web/.env", "private")
    cloche.sh(f"chmod {mode} apps", "-C", ".")
    script = "chmod 700 apps; cat apps/web/.env; echo ran"
    assert cloche.sh(script, "-C", ".").stdout == "ran\n"
    for grant in "--read=apps", "--write=apps", "--write=apps/web":
        result = cloche.sh(script, "-C", ".", grant, status=None)
        assert result.stdout == "ran\n" or result.status == 125


def test_a_folder_too_deep_to_search_is_masked(cloche):
    descend = "import os\nfor _ in range(30): os.makedirs('d' * 200, exist_ok=True); os.chdir('d' * 200)\n"
    cloche.host("python3", "-c", descend + "open('.env', 'w').write('private')")
    result = cloche.python(descend + "print(open('.env').read())", "-C", ".", status=1)
    assert "Read-only file system" in result.stderr
    cloche.host("rm", "-r", "d" * 200)


def test_a_worker_that_fails_is_told_what_was_hidden(cloche):
    for name in "abcdefg":
        cloche.write(f"{name}/.env", "A=1\n")
    assert cloche.sh("true", "-C", ".").stderr == ""
    hint = cloche.sh("test -s g/.env", "-C", ".", status=1).stderr
    assert "g/.env, a/.env, b/.env, c/.env, d/.env and 2 more; --read PATH" in hint
    assert "a/.env" in cloche.sh("absent", "-C", ".", status=127).stderr
    assert cloche.sh("false", "-C", "a", "--read", "a/.env", status=1).stderr == ""


def test_a_server_starts_again_over_the_socket_that_it_left(cloche):
    folder = cloche.mkdir("long" * 30).name
    serve = f"cd {folder}; rm -f s && python3 -c \"import socket; socket.socket(socket.AF_UNIX).bind('s')\""
    for _ in range(2):
        cloche.sh(serve, "-C", ".")


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM, socket.SOCK_SEQPACKET])
def test_a_socket_is_masked_as_soon_as_it_is_bound(cloche, kind):
    with closing(socket.socket(socket.AF_UNIX, kind)) as server:
        server.bind(str(cloche.dir / "s"))
        cloche.user.own(cloche.dir / "s")
        cloche.sh("test -f s", "-C", ".")
