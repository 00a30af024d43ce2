"""Servers on loopback that stand in for the outside world."""

import gzip
import hashlib
import json
import socket
import ssl
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support.processes import DEADLINE

SECRET = "sk-test-4f9a1c7e2b8d6035"
# Loopback, but not in the worker's NO_PROXY.
OUTSIDE = "127.0.0.2"
NAMES = f"IP:{OUTSIDE},DNS:api.anthropic.com,DNS:api.openai.com,DNS:registry.example.org"


def make_certificates(folder: Path) -> ssl.SSLContext:
    """Writes ca.pem, and gives a server's context."""
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    for options in (
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        f"-subj /CN=server -keyout key.pem -out server.pem -CA ca.pem -CAkey ca.key"
        f" -addext subjectAltName={NAMES}",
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
        if self.path.startswith("/files/"):
            self.directory = str(self.server.folder)
            return super().do_GET()
        if special := getattr(self, "answer_" + self.path.rpartition("/")[2], None):
            return special()
        self.reply(json.dumps({"id": "ok", "data": [], "sha256": hashlib.sha256(body).hexdigest()}).encode())

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = answer

    def answer_echo(self):
        self.reply(f"bad key {SECRET}!".encode(), 401, X_Seen=SECRET, **{SECRET: "1"})

    def answer_compressed(self):
        self.reply(gzip.compress(f"bad key {SECRET}!".encode()), Content_Encoding="gzip")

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

    def answer_never(self):
        self.rfile.read()
        self.server.answered.append(self.path)

    def answer_large(self):
        self.reply(bytes(range(256)) * 2**18)

    def do_CONNECT(self):
        self.server.requests.append(f"CONNECT {self.path}")
        if self.server.canned:
            return self.answer_canned()
        with socket.create_connection(self.server.behind.server_address) as origin:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=copy, args=(origin, self.connection), daemon=True).start()
            copy(self.connection, origin)
        self.close_connection = True


def copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


class Server(ThreadingHTTPServer):
    request_queue_size = 128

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
    return json.dumps(
        {
            "secret": "KEY",
            "upstream": server.url,
            "url_variable": "URL",
            "header": "X-Token: Bearer {secret}",
            "routes": ["POST /v1/chat", "PUT /v1/chat", "GET /v1/open/*", "HEAD /v1/open/*"],
            **changes,
        }
    )
