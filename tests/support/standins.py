"""Servers on loopback that stand in for the outside world."""

import base64
import gzip
import hashlib
import json
import re
import select
import socket
import ssl
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support.processes import DEADLINE, descendants, scan_proc, wait_until

SECRET = "sk-test-4f9a1c7e2b8d6035"
# Loopback, but not in the worker's NO_PROXY.
OUTSIDE = "127.0.0.2"
NAMES = f"IP:{OUTSIDE},DNS:api.anthropic.com,DNS:api.openai.com,DNS:registry.example.org,DNS:api.example.org"
# Starts a program that runs only for a user whom the system knows.
AS_KNOWN_USER = "unshare", "--map-user=65534", "--map-group=65534"
# A worker that has connected to the port in a variable's URL.
CONNECTED = """
import os, socket, struct, sys, urllib.parse
address = "127.0.0.1", urllib.parse.urlsplit(os.environ["{}"]).port
connection = socket.create_connection(address)
"""
# One that sends its input there, and prints what comes back.
RAW = (
    CONNECTED
    + """
connection.sendall(sys.stdin.buffer.read())
connection.shutdown(socket.SHUT_WR)
sys.stdout.buffer.write(connection.makefile("rb").read())
"""
)


def find_helper(running) -> int:
    def helpers():
        return set(descendants(running.pid)) & set(scan_proc("cmdline", "cloche-relay"))

    wait_until(helpers, "the helper runs")
    (helper,) = helpers()
    return helper


def make_certificates(folder: Path, names: str = NAMES) -> ssl.SSLContext:
    """Writes ca.pem, and gives a server's context."""
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    for options in (
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        f"-subj /CN=server -keyout key.pem -out server.pem -CA ca.pem -CAkey ca.key"
        f" -addext subjectAltName={names}",
    ):
        subprocess.run(f"{new} {options}".split(), cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem", folder / "key.pem")
    return context


class Handler(SimpleHTTPRequestHandler):
    """An origin, whose last path segment picks the answer, and a parent proxy to `server.behind`."""

    server: "Server"
    protocol_version = "HTTP/1.1"

    def log_message(self, *arguments):
        pass

    def read_body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        pieces = []
        while piece := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            pieces.append(piece)
            self.server.got_a_piece.set()
        return b"".join(pieces)

    def reply(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {
            "Content-Length": len(body),
            "Content-Type": "application/json",
            **headers,
        }.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def answer(self):
        self.server.requests.append(f"{self.command} {self.path}")
        self.server.headers.append(self.headers)
        body = b"" if "X-Answer-At-Once" in self.headers else self.read_body()
        if self.path.startswith("/git/"):
            return self.serve_git(body)
        if self.path.startswith("/files/"):
            self.directory = str(self.server.folder)
            return super().do_GET()
        if special := getattr(self, "answer_" + self.path.rpartition("/")[2], None):
            return special()
        self.reply(json.dumps({"id": "ok", "data": [], "sha256": hashlib.sha256(body).hexdigest()}).encode())

    do_GET = do_HEAD = do_POST = do_PATCH = do_PUT = do_DELETE = answer

    def serve_git(self, body):
        login = "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode()
        if self.headers["Authorization"] != login and not self.server.git_is_public:
            return self.reply(b"", 401, WWW_Authenticate='Basic realm="git"')
        path, _, query = self.path.partition("?")
        variables = {
            "GIT_PROJECT_ROOT": str(self.server.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "HOME": str(self.server.folder),
            "REMOTE_USER": "me",
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
            "PATH_INFO": path,
            "QUERY_STRING": query,
        }
        output = subprocess.check_output(["git", "http-backend"], input=body, env=variables)
        head, _, content = output.partition(b"\r\n\r\n")
        self.reply(content, **{"Content-Type": re.findall("Content-Type: (\\S+)", head.decode())[0]})

    def answer_echo(self):
        self.reply(f"bad key {SECRET}!".encode(), 401, X_Seen=SECRET, **{SECRET: "1"})

    def answer_compressed(self):
        self.reply(gzip.compress(f"bad key {SECRET}!".encode()), Content_Encoding="gzip")

    def answer_yank(self):
        self.reply(b'{"ok": true}')

    def answer_moved(self):
        self.reply(b"", 307, Location="/v1/elsewhere")

    def answer_events(self):
        self.wfile.write(f"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\ndata: 1\n\n{SECRET[:9]}".encode())
        self.server.go_on.wait(DEADLINE)
        self.wfile.write(f"{SECRET[9:]}\ndata: 2\n\n".encode())
        self.close_connection = True

    def answer_cut(self):
        self.wfile.write(f"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nstart {SECRET[:-1]}".encode())
        self.close_connection = True

    def answer_canned(self):
        with suppress(OSError):
            self.wfile.write(self.server.canned)
        self.server.answered.append(self.path)
        self.close_connection = True

    def answer_dropped(self):
        """As a server that closes a kept connection just when the next request comes."""
        self.close_connection = self.server.requests.count(f"{self.command} {self.path}") == 1
        if not self.close_connection:
            self.reply(b"again")

    def answer_mirror(self):
        self.wfile.write(
            f"HTTP/1.1 200 OK\r\nContent-Length: {self.headers['Content-Length']}\r\n\r\n".encode()
        )
        left = int(self.headers["Content-Length"])
        while left:
            left -= self.wfile.write(self.rfile.read(min(left, 65536)))

    def answer_never(self):
        self.rfile.read()
        self.server.answered.append(self.path)

    def answer_large(self):
        self.reply(bytes(range(256)) * 2**18)

    def do_CONNECT(self):
        self.server.requests.append(f"CONNECT {self.path}")
        self.server.headers.append(self.headers)
        if self.server.canned:
            return self.answer_canned()
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        join(self.connection, self.server.behind.server_address)
        self.close_connection = True


def join(client: socket.socket, address) -> None:
    """Passes bytes both ways. In one thread, since `client` may be under TLS."""
    with socket.create_connection(address) as origin, suppress(OSError):
        sinks = {client: origin, origin: client}
        while origin in sinks:
            for source in select.select(list(sinks), [], [])[0]:
                if data := source.recv(2**20):
                    sinks[source].sendall(data)
                else:
                    sinks.pop(source).shutdown(socket.SHUT_WR)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Server(ThreadingHTTPServer):
    request_queue_size = 128
    git_is_public = False

    def __init__(self, address, tls=None, behind=None):
        super().__init__((address, 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.behind, self.folder, self.canned = behind, None, b""
        self.requests, self.headers, self.answered = [], [], []
        self.go_on, self.got_a_piece = threading.Event(), threading.Event()
        self.port = self.server_address[1]
        self.host = f"{address}:{self.port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"

    def server_bind(self):
        """Without the look-up of its own name."""
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()

    def handle_error(self, *arguments):
        """Clients break off on purpose."""


@contextmanager
def serving(address: str = OUTSIDE, **options) -> Iterator[Server]:
    with Server(address, **options) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.go_on.set()
        server.shutdown()


def definition(server: Server, **changes) -> str:
    """A change to None leaves the field out."""
    fields = {
        "secret": "KEY",
        "upstream": server.url,
        "url_variable": "URL",
        "header": "X-Token: Bearer {secret}",
        "routes": ["POST /v1/chat", "PUT /v1/chat", "GET /v1/open/*", "HEAD /v1/open/*"],
        **changes,
    }
    return json.dumps({name: value for name, value in fields.items() if value is not None})
