"""--publish."""

import shutil
import socket
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.processes import DEADLINE
from support.standins import free_port, serving

# Sends back what each client has sent, in capitals, once that has closed its side.
SERVER = """
import socket, sys, threading
server = socket.create_server(("{0}", {1}), family=socket.getaddrinfo("{0}", 0)[0][0], backlog=999)
def serve():
    while True:
        with server.accept()[0] as client:
            client.sendall(client.makefile("rb").read().upper())
threading.Thread(target=serve, daemon=True).start()
input("up")
"""


def start_server(cloche, address, port, *options):
    running = cloche.start("run", *options, "--", "python3", "-c", SERVER.format(address, port))
    running.expect("up")
    return running


def shout(address, port, data=b"hello"):
    with socket.create_connection((address, port), DEADLINE) as connection:
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        return connection.makefile("rb").read()


@pytest.mark.both_users
@pytest.mark.parametrize("sandbox", ["--profile=strict", "--backend=bwrap"])
@pytest.mark.parametrize("address", ["127.0.0.1", "::1", "0.0.0.0"])
def test_a_workers_port_is_open_on_the_hosts_loopback_only(cloche, sandbox, address):
    port = free_port()
    running = start_server(cloche, address, 8000, sandbox, "-p", f"{port}:8000", "--record", "record.json")
    assert shout("127.0.0.1", port) == shout("::1", port) == b"HELLO"
    with pytest.raises(ConnectionRefusedError):
        shout("127.0.0.2", port)
    running.wait(input="\n")
    assert cloche.record()["network"]["used"] == [{"kind": "publish", "name": "8000", "count": 2}]
    with pytest.raises(ConnectionRefusedError):
        shout("127.0.0.1", port)


def test_many_connections_and_a_large_one_pass_beside_other_grants(cloche):
    port = free_port()
    start_server(cloche, "0.0.0.0", port, "--publish", port, f"--allow-host=example.org:{port}")
    with ThreadPoolExecutor(50) as pool:
        assert set(pool.map(lambda _: shout("127.0.0.1", port), range(300))) == {b"HELLO"}
    assert shout("127.0.0.1", port, b"a" * 2**25) == b"A" * 2**25


def test_a_port_on_which_the_worker_does_not_listen_resets(cloche):
    port = free_port()
    start_server(cloche, "127.0.0.1", 8000, "-p", f"{port}:8001")
    with pytest.raises(ConnectionResetError):
        socket.create_connection(("127.0.0.1", port), DEADLINE).recv(1)


def test_a_port_in_use_is_refused_before_the_worker_starts(cloche):
    with serving("127.0.0.1") as other:
        message = cloche.refused("run", "-C", ".", "-p", other.port, "touch", "started")
    assert f"port {other.port}: Address already in use" in message and not (cloche.dir / "started").exists()


@pytest.mark.parametrize(
    "options, advice",
    [
        (["-p", "0.0.0.0:80:80"], "always the host's loopback"),
        (["-p", "0"], "1 to 65535"),
        (["-p", "8000:1", "-p", "8000:2"], "8000 twice"),
        (["-p", "8000", "--allow-port", "8000"], "leads to the host"),
        (["-p", "8000", "--profile=restricted"], "restricted"),
        (["-p", "8000", "--network=host"], "go around"),
    ],
)
def test_a_bad_publication_is_refused(cloche, options, advice):
    assert advice in cloche.refused("plan", *options, "true")


def start_vite(cloche, port, script):
    shutil.copytree(
        Path(__file__).parent / "node_modules", cloche.dir / "modules/node_modules", symlinks=True
    )
    cloche.write("index.html", '<script type="module" src="/main.js"></script>')
    cloche.write("main.js", script)
    command = "node", "modules/node_modules/vite/bin/vite.js"
    vite = cloche.start("run", "-C", ".", "-p", f"{port}:5173", "--", *command)
    vite.expect("ready in", seconds=60)
    return vite


@pytest.mark.needs("node", "npm")
@pytest.mark.slow
def test_vite_serves_a_page_and_announces_a_change(cloche):
    port = free_port()
    start_vite(cloche, port, "import.meta.hot.accept()")

    def fetch(path):
        return (
            urllib.request.build_opener(urllib.request.ProxyHandler({}))
            .open(f"http://localhost:{port}{path}")
            .read()
        )

    assert b"/@vite/client" in fetch("/") and b"createHotContext" in fetch("/main.js")
    with socket.create_connection(("localhost", port), DEADLINE) as page:
        page.sendall(
            b"GET / HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
            b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Protocol: vite-hmr\r\n"
            b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
        )

        def hear(text):
            heard = b""
            while text not in heard:
                heard += page.recv(4096) or pytest.fail(f"the socket has closed after {heard!r}")

        hear(b'"connected"')
        cloche.write("main.js", "import.meta.hot.accept(); console.log(2)")
        hear(b'"js-update"')


# Prints what the page sends over its WebSocket.
VITE_CONFIG = """export default {
    plugins: [{name: "print", configureServer(server) { server.ws.on("say", text => console.log(text)) }}],
    server: {watch: {ignored: ["**/browser/**"]}},
}"""
# A page that was loaded anew would count from 1 again.
PAGE = """window.runs = (window.runs ?? 0) + 1
import.meta.hot.accept()
import.meta.hot.send("say", `{} version, run ${{window.runs}}`)"""
# These keep it from contacting anything but the page.
CHROMIUM = """chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --no-proxy-server --user-data-dir=browser""".split() + [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost"
]


@pytest.mark.needs("node", "npm", "chromium")
@pytest.mark.outside_ci
def test_a_browser_on_the_host_gets_vites_hot_reload(cloche):
    port = free_port()
    cloche.write("vite.config.mjs", VITE_CONFIG)
    vite = start_vite(cloche, port, PAGE.format("first"))
    as_root = ["--no-sandbox"] if cloche.host("id", "-u").stdout == "0\n" else []
    home = str(cloche.mkdir("browser"))
    cloche.start_host(*CHROMIUM, *as_root, f"http://localhost:{port}", env={"HOME": home, "TMPDIR": None})
    vite.expect("first version, run 1", seconds=120)
    cloche.write("main.js", PAGE.format("second"))
    vite.expect("second version, run 2", seconds=60)
