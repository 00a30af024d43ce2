"""--relay."""

import base64
import gzip
import hashlib
import json
import shutil
from pathlib import Path

import pytest
from support.processes import DEADLINE
from support.standins import SECRET, definition

MODULES = Path(__file__).parent / "node_modules"
# As hex digits with spaces, so that the redaction of the worker's output cannot stand in for the relay's.
DUMP = "| od -An -v -tx1"


def undump(text):
    return bytes.fromhex(text).decode()


@pytest.mark.both_users
@pytest.mark.parametrize(
    "sandbox", ["--profile=governed", "--profile=strict", "--profile=restricted", "--backend=bwrap"]
)
def test_the_upstream_gets_the_secret_and_the_worker_does_not(cloche, secure_origin, relay, sandbox):
    script = f"""(curl -s -d hello -H "x-token: $KEY" -H 'Authorization: mine' -H 'X-Kept: 1' \
        -H 'X_Token: mine' -H 'x_http_method_override: DELETE' "$URL/v1/chat?q=1"
        cat /proc/*/environ /proc/*/cmdline 2>/dev/null) {DUMP}"""
    seen = undump(cloche.sh(script, sandbox, *relay, "--record", "record.json").stdout)
    assert hashlib.sha256(b"hello").hexdigest() in seen
    assert "KEY=cloche-relay-placeholder" in seen and SECRET not in seen
    assert secure_origin.requests == ["POST /v1/chat?q=1"]
    (headers,) = secure_origin.headers
    assert (headers.get_all("X-Token"), headers["Authorization"], headers["X-Kept"]) == (
        [f"Bearer {SECRET}"],
        None,
        "1",
    )
    assert not [name for name in headers if "_" in name]
    used = {"kind": "route", "name": f"POST {secure_origin.url}/v1/chat", "count": 1}
    assert cloche.record()["network"]["used"] == [used]


def test_routes_are_judged_after_normalising(cloche, secure_origin, relay):
    refused = [
        "/v1/chat",
        "/admin?q=private",
        "/v1/open/../x",
        "/v1/open/%2e%2E/x",
        "/v1/open/..%2fx",
        "/v1/opener",
    ]
    paths = " ".join([*refused, "/v1/x/..//%6fpen/a"])
    script = f"""set -f; for path in {paths}; do
        curl -s --path-as-is -o /dev/null -w '%{{http_code}} ' $URL$path; done"""
    result = cloche.sh(script, *relay, "--record", "record.json")
    assert result.stdout.split() == ["403"] * len(refused) + ["200"]
    assert secure_origin.requests == ["GET /v1/open/a"]
    assert '"GET /admin" in the routes' in result.stderr
    assert "private" not in result.stderr + json.dumps(cloche.record()["network"])


def test_each_method_arrives_as_sent_on_a_kept_connection(cloche, secure_origin, relay):
    requests = [
        "-I $URL/v1/open/a",
        "-d a $URL/v1/chat",
        "$URL/v1/open/a",
        "-X PUT $URL/v1/chat",
        "-I $URL/v1/open/a",
    ]
    output = cloche.sh(
        "curl " + " --next ".join(f"-sf -w '<%{{num_connects}}>' {r}" for r in requests), *relay
    ).stdout
    assert [request.split()[0] for request in secure_origin.requests] == [
        "HEAD",
        "POST",
        "GET",
        "PUT",
        "HEAD",
    ]
    assert [headers["Content-Length"] for headers in secure_origin.headers] == [None, "1", None, "0", None]
    assert output.count("<0>") == 4


@pytest.mark.parametrize("answer", ["echo", "compressed"])
def test_an_echoed_secret_is_hidden(cloche, relay, answer):
    seen = undump(cloche.sh(f"curl -si --compressed $URL/v1/open/{answer} {DUMP}", *relay).stdout)
    assert seen.endswith("bad key [REDACTED]!") and SECRET not in seen


@pytest.mark.parametrize("encode", [base64.b64encode, base64.b16encode])
def test_a_secret_that_is_echoed_encoded_is_hidden(cloche, secure_origin, relay, encode):
    encoded = encode(SECRET.encode())
    secure_origin.canned = b"HTTP/1.1 401 No\r\nX-Seen: %s\r\n\r\n<%s>" % (encoded, encoded)
    seen = undump(cloche.sh(f"curl -si $URL/v1/open/canned {DUMP}", *relay).stdout)
    assert "X-Seen: [REDACTED]\r\n" in seen and seen.endswith("<[REDACTED]>")


def test_a_broken_answer_fails_and_shows_nothing_of_the_secret(cloche, relay):
    seen = undump(cloche.sh(f"(curl -sf $URL/v1/open/cut || echo failed) {DUMP}", *relay).stdout)
    assert seen in ("failed\n", "start failed\n", "start [REDACTED]failed\n")


@pytest.mark.parametrize(
    "head, cause",
    [
        ("101 Switching\r\nUpgrade: websocket", "another protocol"),
        ("200 OK\r\nTransfer-Encoding: gzip, chunked", "transfer coding"),
        ("200 OK\r\nContent-Encoding: reversed", "cannot be decoded"),
        ("200 OK\r\nX: " + "x" * 40000, "too large"),
    ],
    ids=["upgrade", "transfer coding", "content coding", "large head"],
)
def test_an_answer_that_cannot_pass_is_explained(cloche, secure_origin, relay, head, cause):
    secure_origin.canned = f"HTTP/1.1 {head}\r\n\r\n{SECRET}".encode()
    result = cloche.sh("curl -si $URL/v1/open/canned", *relay)
    assert result.stdout.startswith("HTTP/1.1 502") and cause in result.stdout
    assert result.stderr.startswith(f"cloche: cannot pass on an answer from {secure_origin.host}")


def test_an_empty_header_of_the_answer_passes(cloche, secure_origin, relay):
    secure_origin.canned = b"HTTP/1.1 200 OK\r\nX-Empty:\r\n\r\n"
    assert "X-Empty:" in cloche.sh("curl -si $URL/v1/open/canned", *relay).stdout


def test_an_answer_that_expands_hugely_arrives_whole(cloche, secure_origin, relay):
    body = bytes(2**26) + b"end"
    secure_origin.canned = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + gzip.compress(body)
    output = cloche.sh("curl -s $URL/v1/open/canned | sha256sum", *relay).stdout
    assert output.split()[0] == hashlib.sha256(body).hexdigest()


def test_a_redirect_is_not_followed(cloche, secure_origin, relay):
    assert cloche.sh("curl -s -w '%{http_code}' $URL/v1/open/moved", *relay).stdout == "307"
    assert len(secure_origin.requests) == 1


def test_an_untrusted_upstream_gets_nothing(cloche, secure_origin, relay):
    output = cloche.sh("curl -si $URL/v1/open/a", *relay, env={"SSL_CERT_FILE": None}).stdout
    assert "502" in output and "SSL_CERT_FILE" in output
    assert secure_origin.requests == []


def test_the_first_event_arrives_before_the_second_is_sent(cloche, secure_origin, relay):
    running = cloche.start(
        "run", *relay, "--", "sh", "-c", "curl -sN $URL/v1/open/events | stdbuf -o0 tr a-z A-Z"
    )
    running.expect("DATA: 1")
    secure_origin.go_on.set()
    assert running.wait().stdout == "DATA: 1\n\n[REDACTED]\nDATA: 2\n\n"


def test_an_upload_streams(cloche, secure_origin, relay):
    running = cloche.start("run", *relay, "--", "sh", "-c", "curl -s -T - $URL/v1/chat")
    running.send("first")
    assert secure_origin.got_a_piece.wait(DEADLINE)
    assert hashlib.sha256(b"firstsecond").hexdigest() in running.wait(input="second").stdout


@pytest.mark.parametrize("source", ["body", "- <body"])
def test_a_large_upload_passes(cloche, relay, source):
    script = f"head -c 64M /dev/urandom >body; sha256sum body; curl -s -T {source} $URL/v1/chat"
    digest, answer = cloche.sh(script, *relay).stdout.splitlines()
    assert json.loads(answer)["sha256"] == digest.split()[0]


@pytest.mark.parametrize(
    "option",
    ["--env=COPY", "--env-file=copy", "--secrets-file=copy", "--secret=COPY", "--secret-as-file=COPY"],
)
def test_the_secret_does_not_enter_under_another_name(cloche, relay, option):
    cloche.env["COPY"] = f"Bearer {SECRET}"
    cloche.write("copy", f"COPY={SECRET}")
    message = cloche.refused("run", *relay, option, "true")
    assert "value of COPY" in message and SECRET not in message


def test_a_secret_with_a_line_break_is_refused(cloche, relay):
    message = cloche.refused("run", *relay, "true", env={"KEY": f"{SECRET}\r\nX-Other: 1"})
    assert "line break" in message and SECRET not in message


@pytest.mark.parametrize(
    "change, advice",
    [
        ({"header": "A: {secret}\nB: 1"}, "line break"),
        ({"header": "A: b"}, "{secret} once"),
        ({"upstream": "http://example.org"}, "use https://"),
        ({"upstream": "https://me@example.org"}, "without user"),
        ({"routes": []}, "must list"),
        ({"routes": ["GET /a?b"]}, "route 1"),
        ({"url_variable": "KEY"}, "KEY twice"),
        ({"url_variable": "HOME"}, "HOME is fixed"),
        ({"url_variable": "CLOCHE_PROTOCOL_READ_FD"}, "CLOCHE_PROTOCOL_"),
        ({"rutes": []}, "rutes"),
    ],
)
def test_a_bad_definition_is_refused(cloche, origin, change, advice):
    assert advice in cloche.refused(
        "plan", "--relay", cloche.write("bad.json", definition(origin, **change)), "true"
    )


@pytest.mark.needs("node", "npm")
@pytest.mark.parametrize(
    "preset, module, calls, header, routes",
    [
        (
            "anthropic",
            "@anthropic-ai/sdk",
            [
                "messages.create(ask)",
                "beta.messages.create(ask)",
                "messages.countTokens(ask)",
                "models.retrieve('m')",
            ],
            ("x-api-key", SECRET),
            [
                "POST /v1/messages",
                "POST /v1/messages",
                "POST /v1/messages/count_tokens",
                "GET /v1/models/m",
            ],
        ),
        (
            "openai",
            "openai",
            [
                "responses.create(ask)",
                "chat.completions.create(ask)",
                "embeddings.create(ask)",
                "models.list()",
            ],
            ("Authorization", f"Bearer {SECRET}"),
            ["POST /v1/responses", "POST /v1/chat/completions", "POST /v1/embeddings", "GET /v1/models"],
        ),
    ],
)
def test_a_preset_serves_its_makers_sdk(cloche, secure_origin, parent, preset, module, calls, header, routes):
    shutil.copytree(
        MODULES,
        cloche.dir / "node_modules",
        ignore=shutil.ignore_patterns("*.map", "*.ts", "*.mts", "vite", "*rollup", "*esbuild"),
    )
    script = f"""const client = new (require("{module}").default)();
        const ask = {{model: "m", max_tokens: 1, messages: []}};
        (async () => {{ {"".join(f"await client.{call};" for call in calls)} }})()"""
    name = f"{preset.upper()}_API_KEY"
    cloche.run("-C", ".", "--relay", preset, "--secret", name, "--", "node", "-e", script, env={name: SECRET})
    assert secure_origin.requests == routes
    assert all(headers.get_all(header[0]) == [header[1]] for headers in secure_origin.headers)
    assert set(parent.requests) == {f"CONNECT api.{preset}.com:443"}
