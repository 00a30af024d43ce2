"""--allow-host and --allow-port."""

import hashlib
import json
import socket

import pytest
from support.processes import is_running, wait_until
from support.standins import RAW, SECRET, definition, find_helper, serving

STATUS = "curl -s -o /dev/null -w '%{http_code}%{http_connect} '"


def start_idle(cloche, *options):
    """A launch that waits for its input, and its helper's process."""
    running = cloche.start("run", *options, "--", "sh", "-c", "echo up; cat")
    running.expect("up")
    return running, find_helper(running)


@pytest.mark.both_users
@pytest.mark.parametrize("sandbox", ["--profile=governed", "--profile=strict", "--backend=bwrap"])
def test_only_granted_hosts_are_reached(cloche, origin, secure_origin, sandbox):
    with serving() as other:
        script = f"""{STATUS} {origin.url}/?private=1; {STATUS} --cacert ca.pem {secure_origin.url}
            {STATUS} {other.url}; {STATUS} -p {other.url}; {STATUS} --noproxy '*' {other.url}; true"""
        grants = "--allow-host", origin.host, "--allow-host", secure_origin.host
        result = cloche.sh(script, sandbox, "-C", ".", "--record", "record.json", *grants)
    assert result.stdout.split() == ["200000", "200200", "403000", "000403", "000000"]
    assert other.requests == []
    assert (
        result.stderr
        == f"cloche: refused a connection to {other.host}; allow it with --allow-host {other.host}\n"
    )
    assert cloche.record()["network"] == {
        "used": [{"kind": "host", "name": server.host, "count": 1} for server in (origin, secure_origin)],
        "refused": [{"kind": "host", "name": other.host, "count": 2}],
        "unlisted": 0,
    }


@pytest.mark.parametrize("tunnel", ["", "-p"])
def test_a_wildcard_does_not_lead_to_loopback(cloche, tunnel):
    """The helper answers for names below localhost itself."""
    with serving("127.0.0.1") as server:
        script = f"{STATUS} {tunnel} --noproxy '' http://a.localhost:{server.port}; true"
        wildcard = "--allow-host", f"*.localhost:{server.port}"
        refused = cloche.sh(script, *wildcard)
        assert "403" in refused.stdout and f"--allow-host a.localhost:{server.port}" in refused.stderr
        assert server.requests == []
        for exact in f"A.localhost.:{server.port}", server.host:
            assert "200" in cloche.sh(script, *wildcard, "--allow-host", exact).stdout


def test_the_proxy_does_not_take_over_a_connection_of_a_relay(cloche):
    with serving("127.0.0.1") as server:
        url = f"http://a.localhost:{server.port}"
        relay = "--relay", cloche.write("relay.json", definition(server, upstream=url)), "--secret", "KEY"
        script = f"{STATUS} $URL/v1/open/a; {STATUS} --noproxy '' {url}"
        result = cloche.sh(script, *relay, "--allow-host", f"*.localhost:{server.port}", env={"KEY": SECRET})
    assert result.stdout.split() == ["200000", "403000"]


@pytest.mark.parametrize(
    "entries, direct",
    [("*", True), ("a.org, 0.0.0.0", True), ("0.0.0.0/8", True), ("0.0.0.0:1,10.0.0.0/8,::1", False)],
)
def test_no_proxy_of_the_caller_is_followed(cloche, parent, entries, direct):
    """0.0.0.0 leads to this host, yet is not a loopback address, for which no parent is ever asked."""
    with serving("127.0.0.1") as server:
        host = f"0.0.0.0:{server.port}"
        cloche.sh(f"curl -sf http://{host}", "--allow-host", host, env={"NO_PROXY": entries})
    assert (len(server.requests), len(parent.requests)) == (direct, not direct)


def test_a_parent_that_wants_a_password_is_named_as_the_cause(cloche, parent):
    parent.canned = b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n"
    message = cloche.sh("curl -s https://example.org; true", "--allow-host", "example.org").stderr
    assert "the caller's proxy: it answered 407; put its user and password" in message


@pytest.mark.parametrize("option, noproxy", [("--allow-port={}", "*"), ("--allow-host=localhost:{}", "")])
def test_a_granted_server_that_is_down_is_named_once(cloche, option, noproxy):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        result = cloche.sh(
            f"curl -sp --noproxy '{noproxy}' localhost:{port}/[1-3]; true", option.format(port)
        )
    (line,) = result.stderr.splitlines()
    assert line.startswith(f"cloche: cannot reach localhost:{port}: ")


def test_the_parent_proxy_gets_allowed_requests_only(cloche, parent):
    script = f"""for url in https://registry.example.org http://Registry.Example.org./a https://example.org \
        http://badexample.org; do {STATUS} --cacert ca.pem $url; done; true"""
    result = cloche.sh(script, "-C", ".", "--allow-host", "*.example.org")
    assert result.stdout.split() == ["200200", "200000", "000403", "403000"]
    assert parent.requests == ["CONNECT registry.example.org:443", "GET http://registry.example.org/a"]


def test_the_host_header_is_the_granted_host(cloche, origin):
    cloche.sh(f"curl -sf -H 'Host: other.example.org' {origin.url}", "--allow-host", origin.host)
    assert origin.headers[0].get_all("Host") == [origin.host]


@pytest.mark.parametrize("end", ["\r\n", "\n"])
def test_a_tunnel_keeps_early_bytes_and_answers_a_half_closed_worker(cloche, origin, end):
    request = f"CONNECT {origin.host} HTTP/1.1{end}{end}GET /early HTTP/1.1\r\n\r\n"
    assert (
        '"id": "ok"'
        in cloche.python(RAW.format("http_proxy"), "--allow-host", origin.host, input=request).stdout
    )
    assert origin.requests == ["GET /early"]


@pytest.mark.parametrize(
    "target",
    ["CONNECT {0}@x:1", "CONNECT x", "GET http://x@{0}/", "GET /", "GET ftp://{0}/", "GET http://{0}/a b"],
)
def test_a_malformed_target_goes_nowhere(cloche, origin, target):
    request = f"{target.format(origin.host)} HTTP/1.1\r\nHost: {origin.host}\r\n\r\n"
    assert cloche.python(
        RAW.format("http_proxy"), "--allow-host", origin.host, input=request
    ).stdout.startswith("HTTP/1.1 400")
    assert origin.requests == []


@pytest.mark.parametrize("tunnel", ["", "-p"])
def test_a_large_download_arrives_whole(cloche, origin, tunnel):
    result = cloche.sh(f"curl -s {tunnel} {origin.url}/large | sha256sum", "--allow-host", origin.host)
    assert result.stdout.split()[0] == hashlib.sha256(bytes(range(256)) * 2**18).hexdigest()


def test_git_and_python_work_beside_a_server_of_the_worker(cloche, secure_origin):
    secure_origin.folder = cloche.dir
    cloche.host(
        "sh",
        "-c",
        """git init -q source && git -C source -c user.name=a -c user.email=a@example.org \
        commit -q --allow-empty -m first && git clone -q --bare source files/r &&
        git -C files/r update-server-info""",
    )
    script = f"""
import http.server, socket, ssl, subprocess, threading, urllib.request
url = "{secure_origin.url}"
subprocess.run(f"git -c http.sslCAInfo=$PWD/ca.pem clone -q {{url}}/files/r", shell=True, check=True)
print(urllib.request.urlopen(url, context=ssl.create_default_context(cafile="ca.pem")).status)
own = http.server.socketserver.TCPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=own.handle_request).start()
print(urllib.request.urlopen(f"http://127.0.0.1:{{own.server_address[1]}}").status)
"""
    assert cloche.python(script, "-C", ".", "--allow-host", secure_origin.host).stdout == "200\n200\n"
    assert cloche.host("git", "-C", "r", "log", "--format=%s").stdout == "first\n"


@pytest.mark.needs("npm")
def test_npm_works(cloche, secure_origin, parent):
    secure_origin.folder = cloche.dir
    versions = {"1.2.3": {"name": "left", "version": "1.2.3"}}
    cloche.write(
        "files/left", json.dumps({"name": "left", "dist-tags": {"latest": "1.2.3"}, "versions": versions})
    )
    script = """npm view left version --no-update-notifier --cafile ca.pem \
        --registry https://registry.example.org/files"""
    assert cloche.sh(script, "-C", ".", "--allow-host", "registry.example.org").stdout == "1.2.3\n"


@pytest.mark.both_users
def test_one_granted_port_works_and_another_does_not(cloche):
    with serving("127.0.0.1") as granted, serving("127.0.0.1") as other:
        script = f"{STATUS} {granted.url}; {STATUS} {other.url}; true"
        result = cloche.sh(script, "--allow-port", granted.port, "--record", "record.json")
    assert result.stdout.split() == ["200000", "000000"]
    assert cloche.record()["network"]["used"] == [{"kind": "port", "name": str(granted.port), "count": 1}]


def test_a_flood_of_refusals_is_bounded(cloche, origin):
    script = f"curl -s 'http://{origin.host.split(':')[0]}:[1-300]/' {origin.url} >/dev/null"
    result = cloche.sh(script, "--allow-host", origin.host, "--record", "record.json")
    network = cloche.record()["network"]
    assert (len(network["refused"]), network["unlisted"], len(network["used"])) == (256, 44, 1)
    assert len(result.stderr.splitlines()) == 257


def test_the_helper_listens_nowhere_on_the_host_and_ends_with_the_caller(cloche, origin):
    running, helper = start_idle(cloche, "--allow-host", origin.host)
    assert f":{29180:04X} 00000000:0000 0A" not in cloche.host("cat", "/proc/net/tcp").stdout
    assert "denied" in cloche.host("cat", f"/proc/{helper}/environ", status=1).stderr
    running.process.kill()
    wait_until(lambda: not is_running(helper), "the helper has ended")


def test_the_death_of_the_helper_is_reported(cloche, origin):
    running, helper = start_idle(cloche, "--allow-host", origin.host)
    cloche.host("sh", "-c", f"kill -9 {helper}")
    assert "cloche-relay has died" in running.expect("\n", "stderr")


@pytest.mark.parametrize(
    "options, advice",
    [
        (["--allow-host", "https://me:hunter2@example.org"], "not a URL"),
        (["--allow-host", "a.org,b.org"], "one for each option"),
        (["--allow-port", "65536"], "1 to 65535"),
        (["--allow-host", "a.org", "--profile=restricted"], "restricted"),
        (["--allow-host", "a.org", "--profile=trusted"], "trusted"),
    ],
)
def test_bad_grants_are_refused(cloche, options, advice):
    message = cloche.refused("run", *options, "true")
    assert advice in message and "hunter2" not in message


def test_spelling_and_order_do_not_enter_the_identity(cloche):
    plain = cloche.plan("--allow-host=a.org", "--allow-host=b.org", "true")
    assert cloche.plan("--allow-host=B.org.", "--allow-host=a.org", "--allow-host=b.org", "true") == plain
    assert cloche.plan("--allow-host=a.org", "true")["identity"] != plain["identity"]
