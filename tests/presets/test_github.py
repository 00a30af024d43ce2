"""The preset `github`, with real git and gh, on an island that plays GitHub."""

import base64
import json
import re
import subprocess

import pytest
from support.standins import SECRET

pytestmark = pytest.mark.needs("nsenter")

GITHUB = "--preset", "github", "--secret", "GH_TOKEN"
GIT_LOGIN = "Basic " + base64.b64encode(f"x-access-token:{SECRET}".encode()).decode()
PULL_REQUESTS = {"totalCount": 1, "nodes": [{"number": 7, "title": "Water the plants"}], "pageInfo": {}}


def serve_git(visit, request, folder):
    if request.headers["Authorization"] != GIT_LOGIN:
        return visit.reply(b"", 401, WWW_Authenticate='Basic realm="GitHub"')
    path, _, query = request.path.partition("?")
    variables = {
        "GIT_PROJECT_ROOT": str(folder),
        "GIT_HTTP_EXPORT_ALL": "1",
        "HOME": str(folder),
        "REMOTE_USER": "me",
        "REQUEST_METHOD": request.method,
        "CONTENT_TYPE": request.headers["Content-Type"] or "",
        "PATH_INFO": path,
        "QUERY_STRING": query,
    }
    output = subprocess.check_output(["git", "http-backend"], input=request.body, env=variables)
    head, _, content = output.partition(b"\r\n\r\n")
    visit.reply(content, **{"Content-Type": re.findall("Content-Type: (\\S+)", head.decode())[0]})


@pytest.fixture
def github(cloche, island):
    def respond(visit, request):
        if request.host == "github.com":
            return serve_git(visit, request, cloche.dir / "served")
        answer = {"login": "me", "data": {"repository": {"pullRequests": PULL_REQUESTS}}}
        visit.reply(json.dumps(answer).encode(), 200 if SECRET in request.headers["Authorization"] else 401)

    cloche.env["GH_TOKEN"] = SECRET
    island.respond = respond
    return island


@pytest.mark.parametrize("url", ["https://github.com/me/plants.git", "git@github.com:me/plants.git"])
def test_git_clones_and_pushes_as_the_caller(cloche, github, url):
    cloche.write(cloche.home / ".gitconfig", "[user]\nname = A Gardener\nemail = gardener@example.org\n")
    cloche.write("served/.gitconfig", "[safe]\ndirectory = *\n")
    cloche.host("git", "init", "-q", "--bare", "served/me/plants.git")
    script = (
        f"git clone -q {url}; cd plants; git commit -q --allow-empty -m Sow; git push -q origin HEAD; env"
    )
    result = cloche.sh(f"set -e; {script}", "--preset", "dev", *GITHUB)
    assert "GH_TOKEN=cloche-GH_TOKEN-placeholder\n" in result.stdout
    assert "cloche:" not in result.stderr
    log = cloche.host("git", "-C", "served/me/plants.git", "log", "--all", "--format=%an: %s").stdout
    assert log == "A Gardener: Sow\n"


@pytest.mark.needs("gh")
def test_gh_lists_and_comments(cloche, github):
    script = """gh pr list -R me/plants --json title --jq '.[].title'; gh api user --jq .login
        gh api repos/me/plants/issues/7/comments -f body=Done --silent"""
    result = cloche.sh(f"set -e; {script}", *GITHUB)
    assert (result.stdout, result.stderr) == ("Water the plants\nme\n", "")
    assert github.requests[-1].json == {"body": "Done"}


@pytest.mark.needs("gh")
@pytest.mark.parametrize(
    "command, route",
    [
        ("gh ssh-key add key.pub --title new", "/user/keys"),
        ("gh gpg-key add key.pub", "/user/gpg_keys"),
        ("gh repo deploy-key add key.pub -R me/plants", "/repos/me/plants/keys"),
    ],
)
def test_gh_adds_no_key(cloche, github, command, route):
    result = cloche.sh(f"echo ssh-ed25519 AAAA >key.pub; {command}", *GITHUB, status=1)
    assert re.search(f"cloche: refused \\w+ https://api.github.com{route};", result.stderr)
    assert [request.path for request in github.requests if request.method != "GET"] == []


def test_no_route_that_makes_a_key_or_gives_access_passes(cloche, github):
    routes = """
        POST api.github.com/user/keys
        POST api.github.com/user/gpg_keys
        POST api.github.com/user/ssh_signing_keys
        POST api.github.com/authorizations
        POST api.github.com/applications/1/token/scoped
        PATCH api.github.com/applications/1/token
        POST api.github.com/app/installations/1/access_tokens
        POST api.github.com/app-manifests/1/conversions
        POST api.github.com/orgs/us/actions/runners/registration-token
        POST api.github.com/repos/me/plants/keys
        POST api.github.com/repositories/1/keys
        POST api.github.com/repos/me/plants/issues/../keys
        POST api.github.com/repos/me/plants/issues/..%2Fkeys
        POST api.github.com/repos/me/plants%2Fkeys%3F/issues
        POST api.github.com/repos/me/plants/actions/runners/registration-token
        POST api.github.com/repos/me/plants/actions/runners/generate-jitconfig
        PUT api.github.com/repos/me/plants/actions/secrets/NAME
        PUT api.github.com/repos/me/plants/collaborators/other
        POST api.github.com/repos/me/plants/hooks
        POST api.github.com/repos/me/plants/transfer
        DELETE api.github.com/repos/me/plants
        GET api.github.com/copilot_internal/v2/token
        POST github.com/login/oauth/access_token
        POST github.com/login/device/code
        POST github.com/settings/tokens
        POST github.com/me/plants.git/info/lfs/objects/batch
        GET api.github.com/user
    """.strip()
    script = """while read -r method url; do curl -s --path-as-is -o /dev/null -w '%{http_code} ' -X $method \
        -H "Authorization: token $GH_TOKEN" "https://$url"; done"""
    statuses = cloche.sh(script, *GITHUB, input=routes + "\n").stdout.split()
    assert statuses == ["403"] * routes.count("\n") + ["200"]
    assert [request.path for request in github.requests] == ["/user"]
