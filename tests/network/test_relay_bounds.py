"""Slow, half-closed and oversized requests. The helper is driven as in src/network/protocol.h, to shorten its
patience."""

import os
import re
import select
import socket
import struct
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from support.processes import DEADLINE, wait_until
from support.standins import SECRET, definition

RELAY, PROXY = 0, 1


class Helper:
    def __init__(self, stack, build, origin, patience):
        handover, their_handover = map(stack.enter_context, socket.socketpair(type=socket.SOCK_SEQPACKET))
        notices, their_notices = map(stack.enter_context, socket.socketpair(type=socket.SOCK_SEQPACKET))
        tally = stack.enter_context(open(os.memfd_create("tally"), "wb"))
        tally.truncate(2**20)
        fds = [their_handover.fileno(), their_notices.fileno(), tally.fileno()]
        script = 'exec 100<&{} 101<&{} 102<&{}; exec "$0" 3<&100 4<&101 5<&102'.format(*fds)
        self.process = stack.enter_context(
            subprocess.Popen(
                ["bash", "-c", script, build / "cloche-relay"],
                stdin=subprocess.PIPE,
                pass_fds=fds,
                env={"LC_ALL": "C"},
            )
        )
        stack.callback(self.process.kill)
        self.process.stdin.write(f"h{origin.host}\0r{definition(origin)}\0s{SECRET}\0t{patience}\0".encode())
        self.process.stdin.close()
        their_handover.close()
        self.stack = stack
        self.listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in (RELAY, PROXY)]
        for listener in self.listeners:
            socket.send_fds(handover, [b"\0"], [listener.fileno()])
        assert handover.recv(1)

    def send(self, port, text):
        connection = self.stack.enter_context(
            socket.create_connection(self.listeners[port].getsockname(), DEADLINE)
        )
        with suppress(ConnectionError):
            connection.sendall(text.encode())
        return connection

    def peak_bytes(self):
        return (
            int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[0]) * 1024
        )


@pytest.fixture
def start(build, origin):
    with ExitStack() as stack:
        yield lambda patience: Helper(stack, build, origin, patience)


def read_to_end(connection):
    data = bytearray()
    with suppress(ConnectionError):
        while piece := connection.recv(2**20):
            data += piece
    return data


@pytest.mark.parametrize(
    "port, line", [(RELAY, "GET /v1/open/a"), (PROXY, "GET http://a/"), (PROXY, "CONNECT a:1")]
)
class TestHead:
    def test_one_that_trickles_is_cut_off(self, start, port, line):
        connection = start("200ms").send(port, f"{line} HTTP/1.1\r\nX: ")
        with pytest.raises(ConnectionError):
            for _ in range(1000):
                connection.send(b"x")
                select.select([connection], [], [], 0.02)

    def test_an_oversized_one_goes_nowhere(self, start, origin, port, line):
        answer = read_to_end(start("1h").send(port, f"{line} HTTP/1.1\r\nX: {'x' * 2**20}\r\n\r\n"))
        assert answer[:12] in (b"HTTP/1.1 431", b"") and origin.requests == []


def test_a_stalled_body_is_cut_off(start):
    assert (
        read_to_end(start("200ms").send(RELAY, "POST /v1/chat HTTP/1.1\r\nContent-Length: 9\r\n\r\nab"))
        == b""
    )


@pytest.mark.parametrize("answer, patience, status", [("a", "1h", b"200"), ("never", "200ms", b"502")])
def test_a_half_closed_worker_is_answered_in_bounded_time(start, answer, patience, status):
    connection = start(patience).send(RELAY, f"GET /v1/open/{answer} HTTP/1.1\r\n\r\n")
    connection.shutdown(socket.SHUT_WR)
    assert read_to_end(connection).startswith(b"HTTP/1.1 " + status)


@pytest.mark.parametrize(
    "header", ["X: a\rX-Token: b", "X Y: a", "Content-Length: 1\r\nTransfer-Encoding: chunked"]
)
def test_a_malformed_header_goes_nowhere(start, origin, header):
    answer = read_to_end(start("1h").send(RELAY, f"POST /v1/chat HTTP/1.1\r\n{header}\r\n\r\n"))
    assert answer.startswith(b"HTTP/1.1 400") and origin.requests == []


def test_a_request_that_the_worker_resets_is_given_up(start, origin):
    connection = start("1h").send(RELAY, "GET /v1/open/never HTTP/1.1\r\n\r\n")
    wait_until(lambda: origin.requests, "the request has arrived")
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()
    wait_until(lambda: origin.answered, "the origin's connection is closed")


def test_a_download_is_not_piled_up(start, sanitized):
    helper = start("1h")
    before = helper.peak_bytes()
    assert len(read_to_end(helper.send(RELAY, "GET /v1/open/large HTTP/1.0\r\n\r\n"))) > 2**26
    assert sanitized or helper.peak_bytes() - before < 2**24


@pytest.mark.parametrize("greeting", ["\x16\x03\x01", "\x05\x01\x00"], ids=["TLS", "SOCKS"])
def test_another_protocol_is_turned_away_at_once(start, greeting):
    assert read_to_end(start("1h").send(PROXY, greeting)).startswith(b"HTTP/1.1 400")


def test_answers_that_come_during_uploads_share_one_bound(start, origin, sanitized):
    """Each alone is below it."""
    origin.canned = b"HTTP/1.1 200 OK\r\n\r\n" + bytes(20 * 2**20)
    helper = start("1h")
    head = "POST {}/canned HTTP/1.1\r\nX-Answer-At-Once: 1\r\nTransfer-Encoding: chunked\r\n\r\n"
    connections = [helper.send(PROXY, head.format(origin.url)) for _ in range(12)]

    def has_taken_all():
        for connection in connections:
            connection.sendall(b"1\r\nx\r\n" * 20)
        return len(origin.answered) == len(connections)

    wait_until(has_taken_all, "the origin has sent each answer or was cut off")
    for connection in connections:
        connection.sendall(b"0\r\n\r\n")
    answers = [connection.recv(1000) for connection in connections]
    assert any(b"before the request's end" in answer for answer in answers)
    assert sanitized or helper.peak_bytes() < 2**27
