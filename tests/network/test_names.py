"""Allowed hosts, for programs that know nothing of a proxy."""

import json
import socket
import socketserver
import struct
import threading
from types import SimpleNamespace

import pytest
from support.standins import AS_KNOWN_USER, OUTSIDE, Handler, free_port, join, serving

CURL = "curl -sS --noproxy '*' --cacert ca.pem -o /dev/null -w '%{http_code} '"


@pytest.mark.both_users
@pytest.mark.parametrize("sandbox", ["--profile=governed", "--profile=strict", "--backend=bwrap"])
@pytest.mark.parametrize(
    "grant, url, asked",
    [
        ("registry.example.org", "https://Registry.Example.org.", "CONNECT registry.example.org:443"),
        ("*.example.org", "https://registry.example.org", "CONNECT registry.example.org:443"),
        ("api.example.org:8443", "https://api.example.org:8443", "CONNECT api.example.org:8443"),
        ("*.example.org:8443", "https://api.example.org:8443", "CONNECT api.example.org:8443"),
        ("example.org", "http://example.org/a", "GET http://example.org/a"),
    ],
)
def test_an_allowed_name_resolves_and_connects(cloche, parent, sandbox, grant, url, asked):
    result = cloche.sh(f"{CURL} {url}", sandbox, "-C", ".", "--allow-host", grant)
    assert (result.stdout, result.stderr, parent.requests) == ("200 ", "", [asked])


def test_a_question_about_the_whole_server_reaches_the_parent_as_a_url_without_a_path(cloche, parent):
    parent.RequestHandlerClass = type("Handler", (Handler,), {"do_OPTIONS": Handler.answer})
    cloche.sh("curl -s --noproxy '*' -X OPTIONS --request-target '*' example.org", "--allow-host=example.org")
    assert parent.requests == ["OPTIONS http://example.org"]


@pytest.mark.parametrize(
    "host", ["192.0.2.1:443", "192.0.2.1:8443", "[2001:db8::1]:443", "[2001:db8::1]:8443"]
)
def test_a_granted_address_connects(cloche, parent, host):
    assert cloche.sh(f"{CURL} -k https://{host}", "-C", ".", "--allow-host", host).stdout == "200 "
    assert parent.requests == [f"CONNECT {host}"]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_the_hosts_loopback_can_be_allowed_as_a_host(cloche, host):
    with serving("127.0.0.1") as server:
        cloche.sh(f"curl -sf {host}:{server.port}", "--allow-host", f"{host}:{server.port}")
    assert server.requests == ["GET /"]


def test_each_of_many_names_leads_to_its_own_host(cloche, parent):
    names = [f"h{number}.example.org" for number in range(300)]
    grants = [f"--allow-host={name}:{port}" for name in names for port in (443, 8443)]
    urls = "https://h7.example.org https://h299.example.org:8443 https://a.test https://b.test https://a.test"
    cloche.sh(f"for url in {urls}; do {CURL} -k $url; done", "-C", ".", *grants, "--allow-host=*.test")
    hosts = "h7.example.org:443", "h299.example.org:8443", "a.test:443", "b.test:443", "a.test:443"
    assert parent.requests == [f"CONNECT {host}" for host in hosts]


def test_a_quiet_host_is_refused_and_recorded_without_a_notice(cloche, parent):
    script = f"""{CURL} https://quiet.test; {CURL} https://other.test
        curl -so /dev/null --proxy "$HTTPS_PROXY" https://quiet.test; echo $?"""
    options = "-C", ".", "--allow-host=example.org", "--quiet-host=Quiet.TEST.", "--record=record.json"
    result = cloche.sh(script, *options)
    assert result.stdout.split() == ["000", "000", "56"] and parent.requests == []
    assert [line.split(";")[0] for line in result.stderr.splitlines() if line.startswith("cloche:")] == [
        "cloche: refused to look up other.test"
    ]
    refused = [entry["name"] for entry in cloche.record()["network"]["refused"]]
    assert refused == ["quiet.test", "other.test", "quiet.test:443"]


@pytest.mark.parametrize("text", ["quiet.test:443", "*.test", "https://user:word@quiet.test", ""])
def test_a_quiet_host_is_one_name(cloche, text):
    assert "--quiet-host" in cloche.run("--quiet-host", text, "true", status=125).stderr


@pytest.mark.parametrize("grant", ["example.org", "*.example.org", "*.org"])
def test_another_name_and_another_port_fail_and_are_named(cloche, parent, grant):
    allowed = grant.replace("*", "a")
    script = f"{CURL} https://other.test; echo $?; {CURL} https://{allowed}:22; echo $?"
    result = cloche.sh(script, "-C", ".", "--allow-host", grant, "--record", "record.json")
    assert result.stdout.split() == ["000", "6", "000", "7"] and parent.requests == []
    assert "refused to look up other.test; allow it with --allow-host other.test" in result.stderr
    assert f"allow it with --allow-host {allowed}:22" in result.stderr
    assert cloche.record()["network"]["refused"] == [
        {"kind": "host", "name": name, "count": 1} for name in ("other.test", f"{allowed}:22")
    ]


# Runs its arguments in namespaces whose only name server is this program, and prints what that was asked.
WITH_OWN_NAME_SERVER = """
import fcntl, http.server, socket, struct, subprocess, sys, threading
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))
for name in "hosts", "resolv.conf":
    subprocess.run(["mount", "--bind", name, f"/etc/{name}"], check=True)
resolver = socket.socket(type=socket.SOCK_DGRAM)
resolver.bind(("127.0.0.9", 53))
def resolve():
    while True:
        query, asker = resolver.recvfrom(512)
        print("asked", query[13 : 13 + query[12]].decode(), flush=True)
        record = b"\\xc0\\x0c\\0\\1\\0\\1\\0\\0\\0\\1\\0\\4\\x7f\\0\\0\\2" * (query[-3] == 1)
        counts = struct.pack(">5H", 0x8180, 1, bool(record), 0, 0)
        resolver.sendto(query[:2] + counts + query[12:] + record, asker)
web = http.server.socketserver.TCPServer(("127.0.0.2", 80), http.server.SimpleHTTPRequestHandler)
for serve in resolve, web.serve_forever:
    threading.Thread(target=serve, daemon=True).start()
subprocess.run(sys.argv[1:])
"""


def test_only_allowed_names_are_looked_up_outside_and_private_addresses_need_their_own_grant(cloche):
    cloche.write("hosts", "127.0.0.1 localhost mine.test\n127.0.0.2 listed.test\n10.0.0.1 unlisted.test\n")
    cloche.write("resolv.conf", "nameserver 127.0.0.9\n")
    script = """for name in exact.test listed.test below.wild.test other.test unlisted.test; do
        curl -s --noproxy '*' -o /dev/null -w "$name=%{http_code}\\n" $name; done; getent hosts mine.test"""
    grants = [f"--allow-host={name}" for name in ("exact.test", "listed.test", "*.wild.test")]
    launch = cloche.path, "run", *grants, "--", "sh", "-c", script
    result = cloche.host("unshare", "-rnm", "python3", "-c", WITH_OWN_NAME_SERVER, *launch)
    assert {line for line in result.stdout.splitlines() if "asked" in line} == {"asked exact", "asked below"}
    words = result.stdout.split()
    assert [word for word in words if word.endswith("=200")] == ["exact.test=200", "listed.test=200"]
    assert words[-2:] == ["127.0.0.1", "mine.test"]
    assert "below.wild.test:80, which has a loopback" in result.stderr
    assert "look up unlisted.test" in result.stderr


@pytest.mark.both_users
@pytest.mark.parametrize("grant", ["api.example.org", "*.example.org"])
@pytest.mark.parametrize("address", ["0.0.0.0", "::", "127.0.0.1"])
def test_a_workers_own_server_can_have_an_allowed_hosts_port(cloche, parent, grant, address):
    script = f"""
import socket, ssl
family = socket.AF_INET6 if ":" in "{address}" else socket.AF_INET
own = socket.create_server(("{address}", 8443), family=family, dualstack_ipv6=family == socket.AF_INET6)
outside = socket.create_connection(("api.example.org", 8443))
ssl.create_default_context(cafile="ca.pem").wrap_socket(outside, server_hostname="api.example.org")
socket.create_connection(("127.0.0.1", 8443)).send(b"mine")
print(own.accept()[0].recv(9).decode())"""
    result = cloche.python(script, "-C", ".", "--allow-host", f"{grant}:8443")
    assert (result.stdout, result.stderr) == ("mine\n", "")
    assert parent.requests == ["CONNECT api.example.org:8443"]


class SocksServer(socketserver.TCPServer):
    behind: tuple[str, int]
    seen: tuple[object, str, int]


class Socks(socketserver.StreamRequestHandler):
    server: SocksServer
    rbufsize = 0

    def counted(self):
        return self.rfile.read(self.rfile.read(1)[0]).decode()

    def ended_by_nul(self):
        return b"".join(iter(lambda: self.rfile.read(1), b"\0")).decode()

    def handle(self):
        if self.rfile.read(1) == b"\4":
            port = struct.unpack(">xH4x", self.rfile.read(7))[0]
            self.server.seen = self.ended_by_nul(), self.ended_by_nul(), port
            self.wfile.write(b"\0Z" + bytes(6))
        else:
            self.counted()
            self.wfile.write(b"\5\2")
            login = self.rfile.read(1) and f"{self.counted()}:{self.counted()}"
            self.wfile.write(b"\1\0")
            assert self.rfile.read(4) == b"\5\1\0\3"
            self.server.seen = login, self.counted(), int.from_bytes(self.rfile.read(2), "big")
            self.wfile.write(b"\5\0\0\3\1x\0\0")
        join(self.connection, self.server.behind)


@pytest.mark.parametrize("scheme, login", [("socks5h", "me:p@ss"), ("socks4a", "me")])
def test_a_socks_parent_is_followed(cloche, secure_origin, scheme, login):
    with SocksServer((OUTSIDE, 0), Socks) as socks:
        socks.behind = secure_origin.server_address
        threading.Thread(target=socks.handle_request, daemon=True).start()
        env = {"all_proxy": f"{scheme}://me:p%40ss@{OUTSIDE}:{socks.server_address[1]}"}
        cloche.sh(f"{CURL} https://api.example.org", "-C", ".", "--allow-host=api.example.org", env=env)
    assert socks.seen == (login, "api.example.org", 443) and secure_origin.requests == ["GET /"]


@pytest.mark.parametrize(
    "grant", [["--allow-host=api.example.org"], ["--inject=K@api.example.org", "--secret=K"]]
)
def test_a_parent_under_tls_gets_its_login_and_carries_much(cloche, authority, secure_origin, grant):
    with serving(tls=authority[0], behind=secure_origin) as parent:
        env = {"https_proxy": f"https://me:p%40ss@{parent.host}/", "K": "a-made-up-value"}
        script = "curl -sS --cacert ${SSL_CERT_FILE:-ca.pem} https://api.example.org/large | wc -c"
        assert cloche.sh(script, "-C", ".", *grant, env=env).stdout == f"{2**26}\n"
    assert parent.headers[0]["Proxy-Authorization"] == "Basic bWU6cEBzcw=="


@pytest.mark.needs("node")
def test_nodes_fetch_reaches_an_allowed_host(cloche, parent):
    script = "fetch('https://api.example.org').then(answer => answer.text()).then(console.log)"
    options = "-C", ".", "--allow-host=api.example.org", "-eNODE_EXTRA_CA_CERTS=ca.pem"
    assert json.loads(cloche.run(*options, "--", "node", "-e", script).stdout)["id"] == "ok"


@pytest.mark.needs("psql", "pg_config")
@pytest.mark.slow
def test_a_databases_client_reaches_an_allowed_host(cloche):
    programs, port = cloche.host("pg_config", "--bindir").stdout.strip(), free_port()
    cloche.host(*AS_KNOWN_USER, f"{programs}/initdb", "--no-sync", "-Atrust", "-Ume", "data", seconds=60)
    server = cloche.start_host(f"{programs}/postgres", "-Ddata", "-k", "", "-h127.0.0.1", f"-p{port}")
    server.expect("ready to accept", "stderr")
    with serving(behind=SimpleNamespace(server_address=("127.0.0.1", port))) as parent:
        client = f"{programs}/psql", "-At", "-hdb.example.org", "-Ume", "postgres", "-cselect 6 * 7"
        result = cloche.run(
            "--allow-host=db.example.org:5432", "--", *client, env={"https_proxy": parent.url}
        )
    assert result.stdout == "42\n"
    server.signal(2)
    server.wait()


def test_a_server_that_speaks_first_and_a_half_closed_worker_are_passed_on(cloche):
    with socket.create_server((OUTSIDE, 0)) as listener:
        host, port = listener.getsockname()
        script = f"""import socket
connection = socket.create_connection(("{host}", {port}))
connection.sendall(connection.recv(5).upper())
connection.shutdown(socket.SHUT_WR)
print(connection.makefile().read())"""
        running = cloche.start("run", f"--allow-host={host}:{port}", "--", "python3", "-c", script)
        with listener.accept()[0] as connection:
            connection.sendall(b"hello")
            connection.sendall(connection.makefile("rb").read() + b"!")
    assert running.wait().stdout == "HELLO!\n"
