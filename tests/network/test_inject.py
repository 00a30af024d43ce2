"""--inject, and relays under their upstream's name."""

import base64
import json
import subprocess

import pytest
from support.standins import SECRET, definition, serving

API = "https://api.example.org"
STATUS = "curl -s -o /dev/null -w '%{http_code} '"


@pytest.fixture
def inject(cloche, parent):
    cloche.env["KEY"] = SECRET
    return "--inject", "KEY@api.example.org", "--secret", "KEY"


def basic(text):
    return "Basic " + base64.b64encode(text.encode()).decode()


@pytest.mark.both_users
@pytest.mark.parametrize(
    "sandbox", ["--profile=governed", "--profile=restricted", "--backend=bwrap", "--allow-host=*.example.org"]
)
def test_the_host_gets_the_secret_in_the_placeholders_place(cloche, secure_origin, inject, sandbox):
    script = f"""(curl -s -u me:$KEY -H "X-Api-Key: a $KEY b" -H "User-Agent: $KEY" -d "$KEY" \
        "{API}/x//a%2f../?$KEY"
        curl -si {API}/echo; cat /proc/*/environ /dev/cloche/*.pem 2>/dev/null) | od -An -v -tx1"""
    seen = bytes.fromhex(cloche.sh(script, sandbox, *inject, "--record", "record.json").stdout).decode()
    assert "bad key [REDACTED]!" in seen and SECRET not in seen and "PRIVATE KEY" not in seen
    headers, placeholder = secure_origin.headers[0], "cloche-KEY-placeholder"
    assert (headers["Authorization"], headers["X-Api-Key"]) == (basic(f"me:{SECRET}"), f"a {SECRET} b")
    assert (headers["User-Agent"], secure_origin.requests[0]) == (
        placeholder,
        f"POST /x//a%2f../?{placeholder}",
    )
    assert cloche.record()["network"]["used"] == [{"kind": "route", "name": f"* {API}/*", "count": 2}]


def test_each_secret_goes_to_its_own_hosts_only(cloche, secure_origin, inject):
    more = "--inject=KEY@api.openai.com", "--inject=OTHER@api.openai.com", "--secret=OTHER"
    script = """for host in api.example.org api.openai.com; do
        curl -s -H "Authorization: $KEY" -H "Api-Key: $OTHER" https://$host; done
        curl -s --cacert ca.pem -H "Authorization: $KEY" https://registry.example.org"""
    options = "-C", ".", "--allow-host=registry.example.org", *inject, *more
    cloche.sh(script, *options, env={"OTHER": "another-made-up-value"})
    assert [(headers["Authorization"], headers["Api-Key"]) for headers in secure_origin.headers] == [
        (SECRET, "cloche-OTHER-placeholder"),
        (SECRET, "another-made-up-value"),
        ("cloche-KEY-placeholder", None),
    ]


@pytest.mark.parametrize(
    "request_",
    [
        f"-H 'Host: other.example.org' {API}",
        f"-H 'Host: api.example.org:8443' {API}",
        f"--request-target https://other.example.org/ {API}",
        f"--request-target {API}/ -H 'Host: other.example.org' {API}",
        "http://api.example.org:443",
        "http://api.example.org",
    ],
)
def test_a_request_for_another_server_or_in_clear_text_goes_nowhere(cloche, secure_origin, inject, request_):
    result = cloche.sh(f'{STATUS} -H "Authorization: $KEY" {request_}; true', *inject)
    assert result.stdout in ("403 ", "000 ") and "cloche: refused" in result.stderr
    assert secure_origin.requests == []


@pytest.mark.parametrize("change", ["authority", "name"])
def test_an_upstream_with_a_wrong_certificate_gets_nothing(cloche, secure_origin, inject, change):
    host, env = ("api.example.org", {"SSL_CERT_FILE": None}) if change == "authority" else ("wrong.test", {})
    result = cloche.sh(f"{STATUS} https://{host}", *inject, "--inject=KEY@wrong.test", env=env)
    assert result.stdout == "502 " and "certificate is not valid" in result.stderr
    assert secure_origin.requests == []


def test_an_address_can_be_the_host(cloche, secure_origin):
    options = f"--inject=KEY@{secure_origin.host}", "--secret=KEY"
    cloche.sh(f'curl -sf -H "Authorization: $KEY" {secure_origin.url}', *options, env={"KEY": SECRET})
    assert secure_origin.headers[0]["Authorization"] == SECRET


def test_the_authority_is_new_limited_to_the_hosts_and_beside_the_systems(cloche, inject):
    first, second = (cloche.sh("cat $NODE_EXTRA_CA_CERTS", *inject).stdout for _ in range(2))
    text = subprocess.check_output("openssl x509 -noout -text".split(), input=first, text=True)
    constraints = " ".join(text.partition("Name Constraints:")[2].partition("Signature")[0].split())
    assert first != second
    assert constraints.startswith(
        "critical Permitted: DNS:api.example.org Excluded: IP:0.0.0.0/0.0.0.0 IP:0:0"
    )
    cloche.sh("cat $NODE_EXTRA_CA_CERTS /etc/ssl/certs/ca-certificates.crt | cmp - $SSL_CERT_FILE", *inject)


def test_a_program_with_roots_of_its_own_gets_advice(cloche, inject):
    result = cloche.sh(f"curl -s {API}; true", "-C", ".", "-eCURL_CA_BUNDLE=ca.pem", *inject)
    assert "does not trust the relay's certificate for api.example.org" in result.stderr


PYTHON = f"""import os, ssl, urllib.request as web
strict = ssl.create_default_context()
strict.verify_flags |= ssl.VERIFY_X509_STRICT
web.urlopen(web.Request("{API}", headers={{"Authorization": os.environ["KEY"]}}), context=strict)"""
NODE = f"fetch('{API}', {{headers: {{Authorization: process.env.KEY}}}})"
JAVA = f"""import java.net.*; import java.net.http.*;
class Ask {{ public static void main(String[] words) throws Exception {{
    var request = HttpRequest.newBuilder(URI.create("{API}")).header("Authorization", System.getenv("KEY"));
    HttpClient.newHttpClient().send(request.build(), HttpResponse.BodyHandlers.discarding());
}} }}"""


def needing(program, *rest, marks=()):
    return pytest.param([program, *rest], marks=[pytest.mark.needs(program), *marks], id=program)


@pytest.mark.parametrize(
    "client",
    [
        pytest.param(["python3", "-c", PYTHON], id="python"),
        needing("node", "-e", NODE),
        needing("java", "Ask.java", marks=[pytest.mark.slow]),
    ],
)
@pytest.mark.parametrize(
    "more", [[], ["--allow-host=other.test", "-eJAVA_TOOL_OPTIONS=-Xss1m"]], ids=["direct", "proxy"]
)
def test_a_language_trusts_the_authority_with_no_setting(cloche, secure_origin, inject, client, more):
    cloche.write("Ask.java", JAVA)
    cloche.run("-C", ".", *inject, *more, "--", *client, seconds=60)
    assert [headers["Authorization"] for headers in secure_origin.headers] == [SECRET]


@pytest.mark.needs("gh")
def test_gh_works(cloche, secure_origin, parent):
    options = "--inject=GH_ENTERPRISE_TOKEN@api.example.org", "--secret=GH_ENTERPRISE_TOKEN"
    command = "gh", "api", "--hostname", "api.example.org", "user"
    assert (
        json.loads(cloche.run(*options, "--", *command, env={"GH_ENTERPRISE_TOKEN": SECRET}).stdout)["id"]
        == "ok"
    )
    assert secure_origin.headers[0]["Authorization"] == f"token {SECRET}"


def create_repository(cloche, server, files):
    """At /git/r of the server, which asks for the secret."""
    server.folder = cloche.dir
    for name, content in files.items():
        cloche.write(f"source/{name}", content)
    cloche.write(".gitconfig", "[safe]\ndirectory = *\n[user]\nname = a\nemail = a@example.org\n")
    script = "cd source; git init -q; git add .; git commit -qm first; git clone -q --bare . ../git/r"
    cloche.host("sh", "-ec", script, env={"HOME": str(cloche.dir)})


def test_git_clones_and_pushes(cloche, secure_origin, inject):
    create_repository(cloche, secure_origin, {"a": ""})
    script = """git clone -q https://me:$KEY@api.example.org/git/r; cd r; head -c 3M /dev/urandom >big
        git add big; git -c user.name=a -c user.email=a@example.org commit -qm second; git push -q"""
    cloche.sh(f"set -e; {script}", *inject)
    assert cloche.host("git", "-C", "git/r", "log", "--format=%s").stdout == "second\nfirst\n"


@pytest.mark.needs("cargo")
def test_cargo_sends_its_token(cloche, secure_origin, parent):
    create_repository(cloche, secure_origin, {"config.json": json.dumps({"dl": API, "api": API})})
    name = "CARGO_REGISTRIES_OWN_TOKEN"
    secure_origin.git_is_public = True
    script = """export CARGO_REGISTRIES_OWN_INDEX=https://api.example.org/git/r
        cargo yank --registry own --version 1.0.0 ok"""
    cloche.sh(script, f"--inject={name}@api.example.org", f"--secret={name}", env={name: SECRET})
    assert secure_origin.requests[-1] == "DELETE /api/v1/crates/ok/1.0.0/yank"
    assert secure_origin.headers[-1]["Authorization"] == SECRET


POM = "<project><modelVersion>4.0.0</modelVersion>{}<packaging>pom</packaging></project>"
BASE = "<groupId>own</groupId><artifactId>base</artifactId><version>1</version>"
MAVEN_SETTINGS = f"""<settings>
<mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf><url>{API}/files</url></mirror></mirrors>
<servers><server><id>own</id><configuration><httpHeaders>
    <property><name>Authorization</name><value>${{env.KEY}}</value></property>
</httpHeaders></configuration></server></servers>
</settings>"""


@pytest.mark.needs("mvn")
@pytest.mark.outside_ci
@pytest.mark.parametrize("injected", [True, False], ids=["inject", "allow-host"])
def test_maven_fetches_from_a_repository(cloche, secure_origin, inject, injected):
    """A parent's POM, since that takes none of Maven's plugins."""
    secure_origin.folder = cloche.dir
    cloche.write("files/own/base/1/base-1.pom", POM.format(BASE))
    cloche.write("pom.xml", POM.format(f"<parent>{BASE}<relativePath/></parent><artifactId>a</artifactId>"))
    cloche.write("settings.xml", MAVEN_SETTINGS)
    options = inject
    if not injected:
        keytool = (
            "keytool -importcert -noprompt -file ca.pem -keystore roots -storetype JKS -storepass unused"
        )
        cloche.host(*keytool.split(), seconds=60)
        options = "--allow-host=api.example.org", "-eMAVEN_OPTS=-Djavax.net.ssl.trustStore=roots"
    cloche.run("-C", ".", *options, "--", "mvn", "-B", "-s", "settings.xml", "validate", seconds=120)
    assert secure_origin.requests[0] == "GET /files/own/base/1/base-1.pom"
    assert (secure_origin.headers[0]["Authorization"] == SECRET) == injected


@pytest.mark.parametrize("also, status", [([], "403"), (["--allow-host=api.example.org"], "200")])
@pytest.mark.parametrize("header, sent", [("X-Token: {secret}", "X-Token"), (None, "Authorization")])
def test_a_relay_keeps_its_routes_under_its_upstreams_name(
    cloche, secure_origin, inject, also, status, header, sent
):
    """A host that is allowed as well gets the other requests, but not the secret with them."""
    relay = definition(secure_origin, upstream=API, url_variable=None, header=header)
    script = f'for path in v1/open/a admin; do {STATUS} -H "Authorization: $KEY" {API}/$path; done'
    result = cloche.sh(script, "--relay", cloche.write("relay.json", relay), "--secret=KEY", *also)
    assert result.stdout.split() == ["200", status]
    assert secure_origin.headers[0][sent] == SECRET
    assert not any(SECRET in str(headers) for headers in secure_origin.headers[1:])


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_relay_to_the_loopback_is_at_its_upstreams_url(cloche, host):
    with serving("127.0.0.1") as server:
        url = f"http://{host}:{server.port}"
        relay = cloche.write("relay.json", definition(server, upstream=url))
        cloche.sh(f"curl -sf {url}/v1/open/a", "--relay", relay, "--secret=KEY", env={"KEY": SECRET})
    assert server.headers[0]["X-Token"] == f"Bearer {SECRET}"


@pytest.mark.parametrize(
    "options, advice",
    [
        (["--inject=KEY@*.example.org", "--secret=KEY"], "no wildcard"),
        (["--inject=example.org"], "NAME@HOST"),
        ([f"--inject={SECRET}@example.org"], "NAME@HOST"),
        (["--inject=KEY@https://example.org"], "NAME@HOST"),
        (["--inject=KEY@example.org"], "--secret KEY"),
        (["--inject=KEY@example.org", "--secret=KEY", "--network=host"], "go around"),
    ],
)
def test_a_bad_injection_is_refused(cloche, options, advice):
    message = cloche.refused("run", *options, "true", env={"KEY": SECRET})
    assert advice in message and SECRET not in message
