"""A worker's ports are its own, although its servers are on the host's loopback."""

import errno
import socket

import pytest

from support.landlock import assert_nothing_came, attempts
from support.processes import DEADLINE
from support.standins import free_port

TALK = (
    "client = socket.create_connection(address); server.accept()[0].send(b'x'); assert client.recv(1) == b'x'"
)

SERVING = """
import socket, sys
server = socket.socket()
server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, {shares})
server.bind(("", {port}))
name = input("bound")
server.listen()
assert server.getsockname() == ("0.0.0.0", {port}) and not server.get_inheritable()
client = socket.create_connection(("127.0.0.1", {port}), 30)
server.accept()[0].send(name.encode())
print("heard", client.recv(99).decode(), flush=True)
server.accept()[0].send(name.encode())
"""


@pytest.mark.both_users
@pytest.mark.parametrize("host", ["127.0.0.1", ""])
def test_a_port_that_the_host_has_is_free(cloche, host):
    with socket.create_server((host, 0), reuse_port=True) as hosts:
        servers = [
            "server = socket.create_server(address); assert server.getsockname() == address",
            "server = socket.create_server(('', address[1]), reuse_port=True)",
            "server = socket.socket(); server.bind(address); "
            "assert server.getsockname() == address; server.listen()",
            "first = socket.create_server(address, reuse_port=True); "
            "server = socket.create_server(address, reuse_port=True); first.close()",
        ]
        ways = [f"{server}; {TALK}; server.close()" for server in servers]
        results = attempts(cloche, ways, address=("127.0.0.1", hosts.getsockname()[1]))
        assert list(results.values()) == [0] * len(ways)
        assert_nothing_came(hosts)


JOINING = {
    "alone": "other.bind(address)",
    "beside": "own = socket.create_server(('127.0.0.3', address[1]), reuse_port=True); "
    "other.bind(('', address[1]))",
    "twice": "own = socket.create_server(address, reuse_port=True); other.bind(address)",
}


@pytest.mark.both_users
@pytest.mark.parametrize("way", JOINING)
def test_a_worker_takes_no_connection_from_the_hosts_server(cloche, way):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as hosts:
        script = f"import socket; address = {hosts.getsockname()}; other = socket.socket(); "
        script += f"other.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1); {JOINING[way]}; "
        cloche.start("run", "python3", "-c", script + "other.listen(); input('ready')").expect("ready")
        hosts.settimeout(DEADLINE)
        for _ in range(30):
            with socket.create_connection(hosts.getsockname()):
                hosts.accept()[0].close()


@pytest.mark.parametrize("is_the_hosts", [False, True])
def test_a_port_that_the_worker_has_is_taken(cloche, is_the_hosts):
    reusing = "socket.socket(); {0}.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1); {0}.bind(address)"
    conflicts = [
        "first = socket.create_server(address); socket.create_server(address)",
        "first = socket.create_server(address); socket.create_server(('', address[1]))",
        "first = socket.socket(); first.bind(address); socket.socket().bind(address)",
        f"first = {reusing.format('first')}; second = {reusing.format('second')}; "
        "first.listen(); second.listen()",
    ]
    with socket.create_server(("127.0.0.1", 0)) as hosts:
        address = hosts.getsockname() if is_the_hosts else ("127.0.0.1", free_port())
        for conflict in conflicts:
            first, _, _ = conflict.rpartition("; ")
            results = [attempts(cloche, [way], address=address)[way] for way in (first, conflict)]
            assert results == [0, errno.EADDRINUSE]


@pytest.mark.parametrize("shares", [0, 1])
def test_launches_that_bind_one_port_at_once_each_get_and_publish_their_own(cloche, shares):
    port = free_port()
    script, launches = SERVING.format(port=port, shares=shares), {}
    for name in "first", "second":
        outer = free_port()
        launches[name] = outer, cloche.start("run", f"--publish={outer}:{port}", "python3", "-c", script)
        launches[name][1].expect("bound")
    for name, (outer, running) in launches.items():
        with pytest.raises(ConnectionResetError):
            socket.create_connection(("127.0.0.1", outer), DEADLINE).recv(1)
        running.send(f"{name}\n")
        running.expect(f"heard {name}")
    for name, (outer, running) in reversed(launches.items()):
        assert socket.create_connection(("127.0.0.1", outer), DEADLINE).recv(99).decode() == name
        running.wait()


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
def test_a_scope_id_takes_no_socket_off_the_loopback(cloche, kind):
    """The kernel moves the socket to that interface even if the bind fails, as it does for this number."""
    attempt = f"each = socket.socket(socket.AF_INET6, {kind:d}); "
    attempt += "address = bytes([socket.AF_INET6, *bytes(7), 0xFE, 0x80, *bytes(13), 1, 1, 1, 1, 1]); "
    attempt += "assert libc.bind(each.fileno(), address, 28) < 0; "
    attempt += "assert each.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16) == b'lo\\0'"
    assert attempts(cloche, [attempt]) == {attempt: 0}


def test_a_connection_without_waiting_is_in_progress(cloche):
    attempt = "server = socket.create_server(('127.0.0.1', 0)); client = socket.socket(); "
    attempt += "client.setblocking(False); client.connect(server.getsockname())"
    assert attempts(cloche, [attempt]) == {attempt: errno.EINPROGRESS}


@pytest.mark.both_users
def test_no_server_of_the_hosts_joins_the_workers(cloche):
    """It would get the worker's connections."""
    script = "import socket; own = socket.create_server(('', 0), reuse_port=True); "
    running = cloche.start("run", "python3", "-c", script + "input(f'{own.getsockname()[1]} ready')")
    port = int(running.expect(" ready").split()[0])
    with pytest.raises(OSError) as refusal:
        socket.create_server(("127.0.0.1", port), reuse_port=True)
    assert refusal.value.errno == errno.EADDRINUSE


FULL_QUEUE = """
import select, socket
server = socket.create_server(("127.0.0.1", 0), backlog=0)
address = server.getsockname()
first, second = socket.create_connection(address), socket.socket()
second.setblocking(False)
print(second.connect_ex(address))
"""


def test_a_connection_waits_for_room_while_the_worker_goes_on(cloche):
    script = "server.accept(); server.accept()[0].send(b'x'); second.setblocking(True); print(second.recv(1))"
    assert cloche.python(FULL_QUEUE + script).stdout.split() == [str(errno.EINPROGRESS), "b'x'"]


def test_a_waiting_connection_reaches_no_later_server_of_the_hosts(cloche):
    """With IP_MINTTL the worker drops the refusals, so that the kernel goes on trying."""
    script = """
second.setsockopt(socket.IPPROTO_IP, 21, 255)
server.close()
input(f"{address[1]} ready")
"""
    running = cloche.start("run", "python3", "-c", FULL_QUEUE + script)
    port = int(running.expect(" ready").split()[-2])
    with pytest.raises(OSError) as refusal:
        socket.create_server(("127.0.0.1", port))
    assert refusal.value.errno == errno.EADDRINUSE


def test_one_thread_connects_far_more_often_than_its_backlog(cloche):
    script = """
import socket
server = socket.create_server(("127.0.0.1", 0), backlog=5)
clients = [socket.create_connection(server.getsockname(), 30) for _ in range(100)]
"""
    cloche.python(script)


def test_servers_that_share_a_port_share_its_connections(cloche):
    script = """
import select, socket
first = socket.create_server(("", 0), reuse_port=True)
address = "127.0.0.1", first.getsockname()[1]
servers = [first, socket.create_server(first.getsockname(), reuse_port=True)]
clients = [socket.create_connection(address) for _ in range(40)]
assert all(each.accept() and each.getsockname() == first.getsockname() for each in servers)
exact = socket.create_server(address, reuse_port=True)
clients = [(socket.create_connection(address), exact.accept()) for _ in range(3)]
"""
    cloche.python(script)


def test_a_socket_tells_how_it_shares(cloche):
    """gRPC checks that."""
    script = """
from socket import *
for kind in SOCK_STREAM, SOCK_DGRAM:
    for option, other in (SO_REUSEADDR, SO_REUSEPORT), (SO_REUSEPORT, SO_REUSEADDR):
        each = socket(AF_INET, kind)
        each.setsockopt(SOL_SOCKET, option, 1)
        for step in lambda: each.bind(("", 0)), lambda: kind == SOCK_DGRAM or each.listen():
            step()
            assert each.getsockopt(SOL_SOCKET, option) == 1 and each.getsockopt(SOL_SOCKET, other) == 0
"""
    cloche.python(script)


def test_a_published_port_leads_to_no_other_launch_when_its_server_has_closed(cloche):
    port, outer = free_port(), free_port()
    serving = f"import socket; server = socket.create_server(('', {port})); "
    first = cloche.start(
        "run",
        f"--publish={outer}:{port}",
        "python3",
        "-c",
        serving + "server.close(); input('closed'); socket.create_server(('', 0)); input('went on')",
    )
    for step in "closed", "went on":
        first.expect(step)
        answering = "print('ready', flush=True); server.accept()[0].send(b'x')"
        cloche.start("run", "python3", "-c", serving + answering).expect("ready")
        with pytest.raises(ConnectionResetError):
            socket.create_connection(("127.0.0.1", outer), DEADLINE).recv(1)
        first.send("\n")
