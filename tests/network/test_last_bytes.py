"""What a worker sent just before it exited arrives, or the status says that it did not."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.processes import DEADLINE


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(DEADLINE)
        yield server


def count_bytes(listener, pause=0.0):
    with listener.accept()[0] as connection:
        total = 0
        while data := connection.recv(65536):
            total += len(data)
            time.sleep(pause)
        return total


def sender(listener, size):
    port = listener.getsockname()[1]
    return (
        "run",
        "--allow-port",
        port,
        "--",
        "bash",
        "-c",
        f"head -c {size} /dev/zero >/dev/tcp/127.0.0.1/{port}",
    )


def test_a_message_arrives_though_its_connection_was_not_accepted_yet(cloche, listener):
    with ThreadPoolExecutor() as pool:
        for _ in range(30):
            count = pool.submit(count_bytes, listener)
            cloche(*sender(listener, 11))
            assert count.result() == 11


def test_a_slow_upstream_gets_everything(cloche, listener):
    with ThreadPoolExecutor() as pool:
        count = pool.submit(count_bytes, listener, 0.002)
        cloche(*sender(listener, 20_000_000))
        assert count.result() == 20_000_000
