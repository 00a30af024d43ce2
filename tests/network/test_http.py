"""HTTP as RFC 9110 and 9112 have it, and requests that are malformed, half closed or large."""

import gzip
import re
import socket
import subprocess
import zlib
from pathlib import Path

import pytest
from support.processes import wait_until
from support.standins import CONNECTED, RAW, SECRET, definition, find_helper


@pytest.fixture
def grants(cloche, origin):
    """A relay to `origin` at URL, and the proxy."""
    cloche.env["KEY"] = SECRET
    relay = cloche.write("relay.json", definition(origin, routes=["* /v1/*"]))
    return "--relay", relay, "--secret", "KEY", "--allow-host", origin.host


@pytest.fixture
def ask(cloche, grants):
    """Sends the text and closes its side. Gives all that comes back."""
    return lambda text, door="URL": cloche.python(RAW.format(door), *grants, input=text).stdout


def statuses(answers):
    return re.findall(r"HTTP/1.1 (\d+)", answers)


def peak_bytes(process):
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]) * 1024


@pytest.mark.parametrize(
    "door, line", [("URL", "GET /v1/a"), ("http_proxy", "GET http://a/"), ("http_proxy", "CONNECT a:1")]
)
def test_an_oversized_head_goes_nowhere(ask, origin, door, line):
    assert statuses(ask(f"{line} HTTP/1.1\r\nX: {'x' * 2**20}\r\n\r\n", door)) == ["431"]
    assert origin.requests == []


@pytest.mark.parametrize(
    "header",
    [
        "X: a\rX-Token: b",
        "X Y: a",
        "X : a",
        "Content-Length: 1\r\nTransfer-Encoding: chunked",
        "Content-Length: 1\r\nContent-Length: 2",
        "Content-Length: +1",
        "Transfer-Encoding: gzip, chunked",
        "Host: a\r\nHost: b",
    ],
)
def test_a_malformed_header_goes_nowhere(ask, origin, header):
    assert statuses(ask(f"POST /v1/chat HTTP/1.1\r\n{header}\r\n\r\n")) == ["400"]
    assert origin.requests == []


@pytest.mark.parametrize("greeting", ["\x16\x03\x01", "\x05\x01\x00"], ids=["TLS", "SOCKS"])
def test_another_protocol_is_turned_away_at_once(cloche, grants, greeting):
    script = (
        CONNECTED.format("http_proxy") + f"connection.send({greeting.encode()!r}); print(connection.recv(12))"
    )
    assert "HTTP/1.1 400" in cloche.python(script, *grants).stdout


def test_requests_in_one_piece_are_answered_in_order(ask, origin):
    requests = "GET /v1/a HTTP/1.1\r\n\r\nGET /b HTTP/1.1\r\n\r\n"
    requests += "PUT /v1/moved HTTP/1.1\r\nContent-Length: 1\r\n\r\nx"
    assert statuses(ask(requests)) == ["200", "403", "307"]


@pytest.mark.parametrize(
    "method, times, status", [("POST", 1, "502"), ("PATCH", 1, "502"), ("PUT", 2, "200")]
)
def test_only_an_idempotent_request_is_repeated_after_a_kept_connection_closed(
    ask, origin, method, times, status
):
    answers = ask(f"GET /v1/a HTTP/1.1\r\n\r\n{method} /v1/dropped HTTP/1.1\r\nContent-Length: 1\r\n\r\nx")
    assert statuses(answers) == ["200", status]
    assert origin.requests.count(f"{method} /v1/dropped") == times


@pytest.mark.parametrize("line", ["GET /v1/a", "DELETE /v1/a", "POST /v1/moved"])
def test_a_body_that_the_server_leaves_unread_does_not_join_the_next_request(ask, origin, line):
    body = "GET /admin HTTP/1.1\r\nX: "
    first = f"{line} HTTP/1.1\r\nX-Answer-At-Once: 1\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    ask(first + "GET /v1/b HTTP/1.1\r\n\r\n")
    assert "GET /v1/b" in origin.requests and sum(SECRET in str(each) for each in origin.headers) == 2


@pytest.mark.parametrize("route, status", [("* /*", "403"), ("* /v1/*", "403"), ("TRACE /v1/a", "501")])
def test_trace_passes_only_where_a_route_names_it(cloche, ask, origin, route, status):
    """501 is the server's own answer."""
    cloche.write("relay.json", definition(origin, routes=[route]))
    assert statuses(ask("TRACE /v1/a HTTP/1.1\r\n\r\n")) == [status]


@pytest.mark.parametrize("method, status", [("GET", "304 Not Modified"), ("HEAD", "200 OK")])
def test_an_answer_without_a_body_keeps_its_length(ask, origin, method, status):
    origin.canned = f"HTTP/1.1 {status}\r\nContent-Length: 7\r\nConnection: close\r\n\r\n".encode()
    answers = ask(f"{method} /v1/canned HTTP/1.1\r\n\r\nGET /v1/a HTTP/1.1\r\n\r\n")
    assert answers.startswith(f"HTTP/1.1 {status}\r\nContent-Length: 7\r\n\r\nHTTP/1.1 200")


def test_fields_that_connection_names_end_at_the_relay(ask, origin):
    origin.canned = b"HTTP/1.1 200 OK\r\nConnection: close, x-down\r\nX-Down: 1\r\nX-Kept: 1\r\n\r\n"
    answer = ask("GET /v1/canned HTTP/1.1\r\nConnection: X-Up,X-Token\r\nX-Up: 1\r\nX-Upper: 1\r\n\r\n")
    (headers,) = origin.headers
    assert (headers["X-Up"], headers["X-Upper"], headers["X-Token"]) == (None, "1", f"Bearer {SECRET}")
    assert "X-Kept" in answer and "x-down" not in answer.lower()


def test_interim_answers_pass_but_not_to_an_old_client(ask, origin):
    origin.canned = b"HTTP/1.1 103 Early\r\nLink: </a>\r\n\r\nHTTP/1.1 200 OK\r\n\r\nbody"
    assert statuses(ask("GET /v1/canned HTTP/1.1\r\n\r\n")) == ["103", "200"]
    old = ask("GET /v1/canned HTTP/1.0\r\n\r\n")
    assert statuses(old) == ["200"] and old.endswith("Connection: close\r\n\r\nbody")


def test_a_worker_that_expects_it_is_told_to_continue(cloche, grants):
    script = (
        CONNECTED.format("URL")
        + r"""
connection.send(b"PUT /v1/a HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n")
print(connection.recv(99))
connection.send(b"x")
print(connection.recv(12))"""
    )
    assert statuses(cloche.python(script, *grants).stdout) == ["100", "200"]


@pytest.mark.parametrize("protocol, status", [("websocket", "426"), ("h2c", "200")])
def test_an_upgrade_is_refused_at_once_unless_it_is_only_an_offer(ask, origin, protocol, status):
    request = f"GET /v1/a HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: {protocol}\r\n\r\n"
    assert statuses(ask(request + "GET /v1/b HTTP/1.1\r\n\r\n")) == [status, "200"]
    assert not any("Upgrade" in headers for headers in origin.headers)


@pytest.mark.parametrize(
    "coding, encode",
    [
        ("gzip", lambda body: gzip.compress(body[:9]) + gzip.compress(body[9:])),
        ("deflate", zlib.compress),
        ("zstd", lambda body: subprocess.check_output("zstd", input=body)),
        # One block that is stored as it is.
        ("br", lambda body: ((len(body) - 1) << 4 | 1 << 20).to_bytes(3, "little") + body + b"\3"),
    ],
)
def test_each_coding_is_decoded_for_redaction_and_a_cut_one_fails(cloche, grants, origin, coding, encode):
    whole = f"HTTP/1.1 200 OK\r\nContent-Encoding: {coding}\r\n\r\n".encode() + encode(
        f"a {SECRET} b".encode()
    )
    origin.canned = whole
    assert cloche.sh("curl -sf $URL/v1/canned | rev", *grants).stdout[::-1].strip() == "a [REDACTED] b"
    origin.canned = whole[:-1]
    assert cloche.sh("curl -sf $URL/v1/canned", *grants, status=None).status != 0


def test_a_request_that_the_worker_resets_is_given_up(cloche, grants, origin):
    script = (
        CONNECTED.format("URL")
        + r"""
connection.send(b"GET /v1/never HTTP/1.1\r\n\r\n")
input()
connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
connection.close()
input()"""
    )
    running = cloche.start("run", *grants, "--", "python3", "-c", script)
    wait_until(lambda: origin.requests, "the request has arrived")
    running.send("\n")
    wait_until(lambda: origin.answered, "the origin's connection is closed")
    running.wait(input="\n")


def test_a_large_answer_flows_while_its_request_still_does(cloche, grants):
    script = (
        CONNECTED.format("URL")
        + r"""
import http.client, threading
size = 2**26
head = b"PUT /v1/mirror HTTP/1.1\r\nX-Answer-At-Once: 1\r\nContent-Length: %d\r\n\r\n" % size
threading.Thread(target=connection.sendall, args=[head + bytes(size)]).start()
answer = http.client.HTTPResponse(connection)
answer.begin()
print(answer.read() == bytes(size))"""
    )
    assert cloche.python(script, *grants).stdout == "True\n"


def test_a_download_is_not_piled_up(cloche, grants, sanitized):
    running = cloche.start("run", *grants, "--", "sh", "-c", "curl -s $URL/v1/large | wc -c; cat")
    running.expect(str(2**26))
    assert sanitized or peak_bytes(find_helper(running)) < 2**24
    running.wait()


def test_idle_connections_cost_little_memory(cloche, grants, sanitized):
    script = (
        CONNECTED.format("URL")
        + r"""
idle = [socket.create_connection(address) for _ in range(1000)]
for each in idle:
    each.send(b"GET /refused HTTP/1.1\r\n\r\n")
    each.recv(999)
input("idle")"""
    )
    running = cloche.start("run", *grants, "--", "python3", "-c", script)
    running.expect("idle")
    helper = find_helper(running)
    assert sanitized or peak_bytes(helper) < 2**24
    wait_until(lambda: "State:\tS" in Path(f"/proc/{helper}/status").read_text(), "the helper sleeps")
    running.wait(input="\n")


@pytest.mark.outside_ci
def test_a_slow_upload_a_slow_reader_and_a_silent_half_closed_tunnel_outlast_a_minute(cloche, grants):
    script = (
        CONNECTED.format("URL")
        + r"""
import http.client, time
download = http.client.HTTPConnection(*address)
download.request("GET", "/v1/large")
answer = download.getresponse()
tunnel = socket.create_connection(("127.0.0.1", int(input())))
tunnel.shutdown(socket.SHUT_WR)
connection.send(b"PUT /v1/a HTTP/1.1\r\nContent-Length: 70\r\n\r\n")
for _ in range(70):
    time.sleep(1)
    answer.read(1)
    connection.send(b"x")
print(connection.recv(12).decode(), len(answer.read()) + 70, flush=True)
print(tunnel.recv(9).decode())"""
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        running = cloche.start("run", *grants, "--allow-port", port, "--", "python3", "-c", script)
        running.send(f"{port}\n")
        with listener.accept()[0] as tunnel:
            running.expect(f"HTTP/1.1 200 {2**26}", seconds=120)
            tunnel.send(b"late")
    assert running.wait().stdout.endswith("late\n")
