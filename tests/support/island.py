"""A network namespace of the test's own. It holds only a parent proxy, which plays every host itself. So
a real program can be pointed at real names, and none is ever looked up or reached."""

import json
import socket
import ssl
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from http.server import ThreadingHTTPServer
from typing import Any

from support.cloche import Cloche
from support.processes import DEADLINE
from support.standins import OUTSIDE, Handler

# Brings the loopback up, hands out a socket that listens there, and holds the namespace until its input ends.
HOLDER = f"""
import fcntl, socket, struct, sys
listener = socket.socket()
fcntl.ioctl(listener, 0x8914, struct.pack("16sH22x", b"lo", 1))
listener.bind(("{OUTSIDE}", 0))
listener.listen(128)
socket.send_fds(socket.socket(fileno=1), [b"."], [listener.fileno()])
sys.stdin.read()
"""


@dataclass
class Request:
    method: str
    host: str
    path: str
    headers: Message
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)


class Visit(Handler):
    """Ends the TLS of each CONNECT, and gives the requests in it to the server's `respond`."""

    server: "Island"  # type: ignore[assignment]

    def do_CONNECT(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with self.server.tls.wrap_socket(self.connection, server_side=True) as inner:
            Visit(inner, self.client_address, self.server)
        self.close_connection = True

    def answer(self):
        request = Request(self.command, self.headers["Host"], self.path, self.headers, self.read_body())
        self.server.requests.append(request)
        self.server.respond(self, request)

    do_GET = do_HEAD = do_POST = do_PATCH = do_PUT = do_DELETE = answer


class Island(ThreadingHTTPServer):
    def __init__(self, listener: socket.socket, tls: ssl.SSLContext, holder: int) -> None:
        super().__init__(listener.getsockname(), Visit, bind_and_activate=False)
        self.socket.close()
        self.socket, self.tls = listener, tls
        self.requests: list[Request] = []
        self.respond: Callable[[Visit, Request], None] = lambda visit, _: visit.reply(b"{}", 404)
        self.url = "http://{}:{}".format(*listener.getsockname())
        # What starts a command there.
        self.enter = "nsenter", "--user", "--net", "--preserve-credentials", f"--target={holder}"

    def handle_error(self, *arguments):
        """Clients may break off, but a mistake in `respond` should be seen."""
        if not isinstance(sys.exc_info()[1], OSError):
            super().handle_error(*arguments)


@contextmanager
def island_for(cloche: Cloche, tls: ssl.SSLContext, authority: str) -> Iterator[Island]:
    """From now on, everything that `cloche` starts runs there."""
    near, far = socket.socketpair()
    with near, far:
        unshare = "unshare", "--map-current-user", "--keep-caps", "--net"
        holder = cloche.start_host(*unshare, "python3", "-c", HOLDER, stdout=far, stderr=subprocess.DEVNULL)
        far.close()
        near.settimeout(DEADLINE)
        (descriptor,) = socket.recv_fds(near, 1, 1)[1]
    with Island(socket.socket(fileno=descriptor), tls, holder.pid) as island:
        threading.Thread(target=island.serve_forever, args=(0.02,), daemon=True).start()
        cloche.env.update(https_proxy=island.url, http_proxy=island.url)
        cloche.env["SSL_CERT_FILE"] = str(cloche.write(cloche.home / "authority.pem", authority))
        start = cloche.start_host
        setattr(cloche, "start_host", lambda *command, **options: start(*island.enter, *command, **options))
        yield island
        island.shutdown()
