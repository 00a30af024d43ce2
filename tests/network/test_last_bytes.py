"""What a worker sent just before it exited arrives, or the status says that it did not."""

import contextlib
import os
import signal
import socket
import time

import pytest
from support.processes import DEADLINE, descendants, is_running, state, wait_until
from support.standins import CONNECTED, SECRET, definition, find_helper, free_port

# Less than the sockets between a worker and the helper hold, and more than a server's holds unread.
MUCH = 1_000_000


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        server.settimeout(DEADLINE)
        yield server


def count_bytes(connection, pause=0.0):
    with connection:
        total = 0
        while data := connection.recv(65536):
            total += len(data)
            time.sleep(pause)
        return total


def sender(port, size, option="--allow-port="):
    script = f"head -c {size} /dev/zero >/dev/tcp/127.0.0.1/{port} && echo sent"
    return "run", f"{option}{port}", "--", "bash", "-c", script


def await_workers_end(running):
    helper = find_helper(running)
    wait_until(lambda: set(filter(is_running, descendants(running.pid))) == {helper}, "the worker has ended")


def start_and_outlive(cloche, listener):
    """Gives a launch of which only the helper is left."""
    running = cloche.start(*sender(listener.getsockname()[1], MUCH))
    running.expect("sent")
    await_workers_end(running)
    return running


@pytest.mark.parametrize("option", ["--allow-port=", "--allow-host=localhost:"])
def test_a_message_arrives_though_its_connection_was_not_accepted_yet(cloche, listener, option):
    for _ in range(20):
        cloche(*sender(listener.getsockname()[1], 11, option))
        assert count_bytes(listener.accept()[0]) == 11


def test_a_slow_upstream_gets_everything(cloche, listener):
    running = cloche.start(*sender(listener.getsockname()[1], 20_000_000))
    assert count_bytes(listener.accept()[0], 0.002) == 20_000_000
    running.wait()


@pytest.mark.parametrize("door", ["URL", "http_proxy"])
def test_requests_arrive_and_their_answers_are_not_waited_for(cloche, origin, door):
    base = origin.url * (door == "http_proxy")
    requests = (
        f"POST {base}/v1/chat HTTP/1.1\r\nContent-Length: 1\r\n\r\nxGET {base}/v1/open/never HTTP/1.1\r\n\r\n"
    )
    relay = "--relay", cloche.write("relay.json", definition(origin)), "--secret", "KEY"
    script = CONNECTED.format(door) + f"connection.sendall({requests.encode()!r})"
    cloche.python(script, *relay, "--allow-host", origin.host, env={"KEY": SECRET})
    wait_until(lambda: origin.requests == ["POST /v1/chat", "GET /v1/open/never"], "both have arrived")


def test_the_answer_of_a_published_server_arrives(cloche):
    port = free_port()
    script = f"""import socket
server = socket.create_server(("127.0.0.1", 8000))
print("up", flush=True)
server.accept()[0].sendall(bytes({MUCH}))"""
    running = cloche.start("run", "-p", f"{port}:8000", "--", "python3", "-c", script)
    running.expect("up")
    assert count_bytes(socket.create_connection(("127.0.0.1", port)), 0.01) == MUCH
    running.wait()


def test_an_open_connection_with_nothing_to_deliver_is_not_waited_for(cloche, listener):
    cloche(*sender(listener.getsockname()[1], 0), seconds=5)


def test_a_server_that_is_down_fails_the_launch(cloche):
    """The helper is stopped, so that the worker cannot learn of it."""
    port = free_port()
    script = f"read; echo hello >/dev/tcp/127.0.0.1/{port} && echo sent"
    running = cloche.start("run", "--allow-port", port, "--", "bash", "-c", script)
    helper = find_helper(running)
    os.kill(helper, signal.SIGSTOP)
    running.send("\n")
    running.expect("sent")
    os.kill(helper, signal.SIGCONT)
    assert f"sent to localhost:{port} has not arrived" in running.wait(125).stderr


def test_a_server_that_leaves_early_fails_the_launch(cloche, listener):
    running = start_and_outlive(cloche, listener)
    listener.accept()[0].close()
    assert "has not arrived: the server has closed" in running.wait(125).stderr


# Writes until the sockets on the way are full, so that some of it is still in the worker's own.
FILL = """
connection.settimeout(0.3)
try:
    while True:
        connection.send(bytes(65536))
except TimeoutError:
    pass
"""
AWAIT_ANSWER = "\nconnection.recv(1, socket.MSG_PEEK)\n"
DROPPED = "has not arrived: it closed the connection without reading the answer"


def drain(connection):
    with contextlib.suppress(ConnectionResetError):
        count_bytes(connection)


def start_client(cloche, listener, script, opening="socket.create_connection(('127.0.0.1', {0}))"):
    port = listener.getsockname()[1]
    script = (
        f"import os, socket\nconnection = {opening.format(port)}\n{script}\nconnection.close()\nprint('sent')"
    )
    return cloche.start("run", "--allow-port", port, "--", "python3", "-c", script)


each_opening = pytest.mark.parametrize(
    "opening",
    [
        "socket.create_connection(('127.0.0.1', {0}))",
        "socket.socket(socket.AF_INET6); connection.connect(('::ffff:127.0.0.1', {0}))",
    ],
    ids=["ipv4", "mapped"],
)


@each_opening
def test_a_server_that_leaves_after_the_worker_has_closed_fails_the_launch(cloche, listener, opening):
    """The end of the worker's output still waits behind its bytes, so the helper has not seen it."""
    script = FILL + "connection.close(); print('closed', flush=True); input()"
    running = start_client(cloche, listener, script, opening)
    with listener.accept()[0]:
        running.expect("closed")
    running.send("\n")
    assert "has not arrived: the server has closed" in running.wait(125).stderr


def test_a_worker_that_is_still_sending_learns_for_itself_that_the_server_has_left(cloche, listener):
    script = FILL + "print('full', flush=True); __import__('select').select([connection], [], [])"
    running = start_client(cloche, listener, script)
    with listener.accept()[0]:
        running.expect("full")
    running.wait()


def test_a_drop_is_noticed_among_the_ends_of_many_sockets(cloche, listener):
    """The helper is stopped, so that the kernel must keep the news for it."""
    crowd = """print("full", flush=True); input()
server = socket.create_server(("127.0.0.1", 0))
for _ in range(120):
    socket.create_connection(server.getsockname()).close()
    server.accept()[0].close()
__import__("time").sleep(0.1)"""
    running = start_client(cloche, listener, AWAIT_ANSWER + FILL + crowd)
    connection = listener.accept()[0]
    connection.sendall(b"hello")
    running.expect("full")
    helper = find_helper(running)
    os.kill(helper, signal.SIGSTOP)
    running.send("\n")
    running.expect("sent")
    await_workers_end(running)
    os.kill(helper, signal.SIGCONT)
    drain(connection)
    assert DROPPED in running.wait(125).stderr


@each_opening
def test_bytes_that_an_unread_answer_costs_fail_the_launch(cloche, listener, opening):
    running = start_client(cloche, listener, AWAIT_ANSWER + FILL, opening)
    connection = listener.accept()[0]
    connection.sendall(b"hello")
    running.expect("sent")
    drain(connection)
    assert f"localhost:{listener.getsockname()[1]} {DROPPED}" in running.wait(125).stderr


def test_bytes_that_an_answer_to_a_closed_socket_costs_fail_the_launch(cloche, listener):
    running = start_client(
        cloche, listener, FILL + "connection.close(); print('closed', flush=True); input()"
    )
    connection = listener.accept()[0]
    running.expect("closed")
    connection.sendall(b"hello")
    drain(connection)
    running.send("\n")
    assert DROPPED in running.wait(125).stderr


def test_bytes_that_an_unread_request_costs_a_published_server_fail_the_launch(cloche):
    port = free_port()
    script = f"""import socket
server = socket.create_server(("127.0.0.1", 8000))
print("up", flush=True)
connection = server.accept()[0]{AWAIT_ANSWER}{FILL}
connection.close()
print("sent")"""
    running = cloche.start("run", "-p", f"{port}:8000", "--", "python3", "-c", script)
    running.expect("up")
    connection = socket.create_connection(("127.0.0.1", port))
    connection.sendall(b"hello")
    running.expect("sent")
    drain(connection)
    assert DROPPED in running.wait(125).stderr


def interrupt(cloche, listener, reading, door="port"):
    """The server refuses an upload that has filled the sockets. The worker runs `reading`, and leaves."""
    port = listener.getsockname()[1]
    head = f"PUT http://localhost:{port}/ HTTP/1.1\r\nContent-Length: {1000 * MUCH}\r\n\r\n"
    opening = f"import socket\nconnection = socket.create_connection(('127.0.0.1', {port}))\n"
    script = f"""{opening if door == "port" else CONNECTED.format(door)}
connection.sendall({head.encode()!r}){FILL}
print("full", flush=True)
connection.settimeout(None){AWAIT_ANSWER}{reading}
connection.close()
print("left")"""
    running = cloche.start("run", f"--allow-host=localhost:{port}", "--", "python3", "-c", script)
    connection = listener.accept()[0]
    running.expect("full")
    connection.sendall(b"HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno")
    return running, connection


@pytest.mark.parametrize("door", ["port", "http_proxy"])
@pytest.mark.parametrize(("reading", "status"), [("connection.recv(12)", 0), ("", 125)])
def test_an_upload_may_be_given_up_after_a_look_at_its_refusal(cloche, listener, door, reading, status):
    running, connection = interrupt(cloche, listener, reading, door)
    running.expect("left")
    drain(connection)
    running.wait(status)


@pytest.mark.parametrize(
    ("reading", "status"), [("connection.recv(999)", 0), ("connection.recv(12)", 0), ("", 125)]
)
def test_a_server_may_leave_with_a_refusal_that_the_worker_reads(cloche, listener, reading, status):
    running, connection = interrupt(cloche, listener, reading)
    connection.shutdown(socket.SHUT_WR)
    running.expect("left")
    await_workers_end(running)
    connection.close()
    running.wait(status)


def test_an_answer_that_was_read_excuses_no_later_one(cloche, listener):
    reading = "connection.recv(999); __import__('time').sleep(0.2); print('read', flush=True)" + AWAIT_ANSWER
    running, connection = interrupt(cloche, listener, reading)
    running.expect("read")
    connection.sendall(b"more")
    running.expect("left")
    drain(connection)
    assert DROPPED in running.wait(125).stderr


def test_a_greeting_that_was_half_read_excuses_nothing(cloche, listener):
    running = start_client(cloche, listener, "connection.recv(1)" + FILL)
    connection = listener.accept()[0]
    connection.sendall(b"hello")
    running.expect("sent")
    drain(connection)
    assert DROPPED in running.wait(125).stderr


def test_an_unread_answer_that_costs_nothing_is_no_failure(cloche, listener):
    script = AWAIT_ANSWER + f"connection.sendall(bytes({MUCH})); input()"
    running = start_client(cloche, listener, script)
    with listener.accept()[0] as connection:
        connection.sendall(b"hello")
        assert connection.makefile("rb").read(MUCH) == bytes(MUCH)
        running.send("\n")
        running.wait()


@pytest.mark.slow
def test_a_server_that_stalls_is_given_up(cloche, listener):
    assert "has stopped taking it" in start_and_outlive(cloche, listener).wait(125, seconds=60).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_wait_can_be_interrupted(cloche, listener, number):
    running = start_and_outlive(cloche, listener)
    running.signal(number)
    assert running.wait(None, seconds=5).status != 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_counts_before_cloche_has_seen_the_worker_end(cloche, listener, number):
    run, *words, script = sender(listener.getsockname()[1], MUCH)
    running = cloche.start(run, "--record=record.json", *words, f"{script}; kill -STOP $$")
    running.expect("sent")
    helper = find_helper(running)
    [worker] = wait_until(lambda: [pid for pid in descendants(running.pid) if state(pid) == "T"], "it waits")
    running.signal(signal.SIGSTOP)
    wait_until(lambda: state(running.pid) == "T", "Cloche has stopped")
    os.kill(worker, signal.SIGCONT)
    wait_until(lambda: set(filter(is_running, descendants(running.pid))) == {helper}, "the worker has ended")
    running.signal(number)
    running.signal(signal.SIGCONT)
    assert running.wait(None).status != 0
    assert "cancelled before" in (cloche.dir / "record.json").read_text()
