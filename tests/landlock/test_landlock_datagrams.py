"""Datagrams, which the broker sends for a worker without namespaces."""

import errno
import resource
import socket
import subprocess
import textwrap

import pytest

from support.landlock import assert_nothing_came, attempts

PRELUDE = """
import ctypes, errno, os, select, signal, struct, subprocess, sys, threading
from socket import *
def bound(address=("127.0.0.1", 0), family=AF_INET, *options):
    made = socket(family, SOCK_DGRAM)
    for option in options:
        made.setsockopt(SOL_SOCKET, option, 1)
    made.bind(address)
    return made
def failure(action, *arguments):
    try:
        action(*arguments)
    except OSError as error:
        return error.errno
def is_empty(each):
    return failure(each.recv, 1, MSG_DONTWAIT) == errno.EAGAIN
"""


def check(cloche, script, *options, **more):
    assert (
        cloche.python(PRELUDE + textwrap.dedent(script) + "print('done')", *options, **more).stdout
        == "done\n"
    )


def skip_without_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this host has no IPv6")


def in_own_network(*steps):
    """The start of a command that runs in a new network namespace, after these steps of `ip`."""
    if subprocess.run(["unshare", "--map-root-user", "--net", "true"], capture_output=True).returncode:
        pytest.skip("this container allows no namespace")
    set_up = "".join(f"busybox ip {step}; " for step in ("link set lo up", *steps))
    return "unshare", "--map-root-user", "--net", "sh", "-ec", set_up + 'exec "$@"', "-"


ADDRESSES = {
    "udp": "family, first, second = AF_INET, ('127.0.0.1', 0), ('127.0.0.2', 0)",
    "ipv6": "family, first, second = AF_INET6, ('::1', 0), ('::1', 0)",
    "path": "family, first, second = AF_UNIX, 'here', os.environ['TMPDIR'] + '/there'",
    "abstract": "family, first, second = AF_UNIX, '\\0name', ''",
}


@pytest.mark.both_users
@pytest.mark.parametrize("kind", ADDRESSES)
def test_each_call_sends_and_the_answer_comes_back(cloche, kind):
    if kind == "ipv6":
        skip_without_ipv6()
    script = f"""
        {ADDRESSES[kind]}
        server, client = bound(first, family), bound(second, family)
        address = server.getsockname()
        def echo():
            data, sender = server.recvfrom(99999)
            assert sender == client.getsockname() or {kind == "abstract"}
            server.sendto(data, sender)
            assert select.select([client], [], [], 30)[0]
            return client.recv(99999)
        for data in b"", b"x" * 60000:
            assert client.sendto(data, address) == len(data) and echo() == data
        assert client.sendmsg([b"a", b"b"], [], 0, address) == 2 and echo() == b"ab"
        moved = socket(fileno=os.dup2(client.fileno(), 99))
        assert moved.sendto(b"m", address) == 1 and echo() == b"m"
        assert moved.sendmsg([b"n"], [], 0, address) == 1 and echo() == b"n"
        assert moved.getsockname() == client.getsockname()
        assert failure(client.getpeername) == errno.ENOTCONN and failure(client.send, b"x")
        client.connect(address)
        assert client.getpeername() == address
        assert client.send(b"c") == 1 and echo() == b"c"
        assert os.write(client.fileno(), b"d") == 1 and echo() == b"d"
        assert os.writev(client.fileno(), [b"e", b"f"]) == 2 and echo() == b"ef"
        assert client.dup().send(b"g") == 1 and echo() == b"g"
        assert failure(client.send, bytes(300000)) == errno.EMSGSIZE

        data = ctypes.create_string_buffer(b"hi")
        piece = ctypes.create_string_buffer(struct.pack("PN", ctypes.addressof(data), 2))
        header = struct.pack("PIPNPNi4xI4x", 0, 0, ctypes.addressof(piece), 1, 0, 0, 0, 0)
        two = ctypes.create_string_buffer(2 * header)
        assert ctypes.CDLL(None).sendmmsg(client.fileno(), two, 2, 0) == 2 and two[56] == two[120] == b"\\2"
        assert echo() == echo() == b"hi"

        server.close()
        assert errno.ECONNREFUSED in [failure(client.send, b"x") for _ in range(2)]
        client.shutdown(SHUT_RDWR)
    """
    check(cloche, script)


def test_a_datagram_finds_the_socket_that_the_kernel_would_choose(cloche):
    script = """
        anywhere = bound(("", 0), AF_INET, SO_REUSEADDR)
        address = "127.0.0.1", anywhere.getsockname()[1]
        assert failure(bound, address) == errno.EADDRINUSE
        exact, connected = (bound(address, AF_INET, SO_REUSEADDR) for _ in range(2))
        peer, other = bound(), socket(AF_INET, SOCK_DGRAM)
        connected.connect(peer.getsockname())
        peer.sendto(b"connected", address)
        other.sendto(b"exact", address)
        other.sendto(b"anywhere", ("127.0.0.9", address[1]))
        assert [connected.recv(9), exact.recv(9), anywhere.recv(9)] == [b"connected", b"exact", b"anywhere"]
        exact.close()
        other.sendto(b"left", address)
        assert anywhere.recvfrom(99) == (b"left", ("127.0.0.1", other.getsockname()[1]))
        assert is_empty(connected)
        assert failure(other.connect, ("198.18.0.1", 9)) == errno.ENETUNREACH
    """
    check(cloche, script)


def test_a_message_keeps_its_marks_and_not_its_way(cloche):
    script = """
        server, client = bound(), bound()
        server.setsockopt(IPPROTO_IP, IP_RECVTOS, 1)
        marks = [(IPPROTO_IP, IP_TOS, struct.pack("i", 2)), (IPPROTO_UDP, 103, struct.pack("H", 2))]
        assert client.sendmsg([b"abc"], marks, 0, server.getsockname()) == 3
        assert server.recvmsg(9, 99)[:2] == (b"ab", [(IPPROTO_IP, IP_TOS, b"\\2")]) and server.recv(9) == b"c"
        source = IPPROTO_IP, 8, struct.pack("i4s4x", 0, inet_aton("127.0.0.9"))
        client.sendmsg([b"x"], [source], 0, server.getsockname())
        assert server.recvfrom(9) == (b"x", client.getsockname())
    """
    check(cloche, script)


def test_one_socket_serves_both_families(cloche):
    skip_without_ipv6()
    script = """
        server = socket(AF_INET6, SOCK_DGRAM)
        server.setsockopt(IPPROTO_IPV6, IPV6_V6ONLY, 0)
        server.bind(("::", 0))
        for family, host in (AF_INET, "127.0.0.1"), (AF_INET6, "::1"):
            client = socket(family, SOCK_DGRAM)
            client.connect((host, server.getsockname()[1]))
            assert client.getsockname()[0] == host
            client.send(b"x")
            server.sendto(*server.recvfrom(9))
            assert client.recv(9) == b"x"
    """
    check(cloche, script)


def test_processes_talk_with_many_sockets_and_files_open(cloche):
    script = """
        files = [os.pipe() for _ in range(550)]
        assert all(os.write(w, b"x") == 1 and os.read(r, 1) == b"x" for r, w in files)
        servers = [bound() for _ in range(600)]
        if not os.fork():
            for server in servers:
                socket(AF_INET, SOCK_DGRAM).sendto(b"%d" % server.fileno(), server.getsockname())
            os._exit(0)
        assert os.wait()[1] == 0 and all(int(server.recv(9)) == server.fileno() for server in servers)
    """
    usual = 1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    check(cloche, script, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, usual))


def test_a_low_limit_on_descriptors_leaves_room(cloche):
    script = """
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        for server in bound(), bound("s", AF_UNIX):
            client = socket(server.family, SOCK_DGRAM)
            client.connect(server.getsockname())
            assert client.send(b"x") == 1 and server.recv(9) == b"x"
    """
    check(cloche, script)


def test_a_shell_redirects_to_a_socket(cloche, hosts_server):
    script = f"""
        server = bound()
        own, hosts = ("/dev/udp/%s/%d" % to for to in (server.getsockname(), {hosts_server.getsockname()}))
        lines = f"echo lost > {{hosts}}; echo once > {{own}}; exec 3<> {{own}}; echo asked >&3; head -c6 <&3"
        shell = subprocess.Popen(["bash", "-ec", lines], stdout=subprocess.PIPE)
        senders = dict(server.recvfrom(9) for _ in range(2))
        assert senders.keys() == {{b"once\\n", b"asked\\n"}}
        server.sendto(b"answer", senders[b"asked\\n"])
        assert shell.communicate()[0] == b"answer"
    """
    check(cloche, script)
    assert_nothing_came(hosts_server)


def test_a_full_queue_makes_the_sender_wait_until_a_signal_comes(cloche):
    script = """
        server, client = bound("s", AF_UNIX), socket(AF_UNIX, SOCK_DGRAM)
        while not failure(client.sendto, b"x", MSG_DONTWAIT, "s"):
            pass
        signal.signal(signal.SIGALRM, lambda *_: open("/absent"))
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        assert failure(client.sendto, b"x", "s") == errno.ENOENT
        threading.Timer(0.1, server.close).start()
        assert failure(client.sendto, b"x", "s") == errno.ECONNREFUSED
    """
    check(cloche, script)


def test_a_granted_socket_of_the_hosts_answers(cloche):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        path = cloche.mkdir("service") / "s"
        server.bind(str(path))
        cloche.user.own(path)
        script = (
            f"s = bound(os.environ['TMPDIR'] + '/c', AF_UNIX); s.sendto(b'x', '{path}'); print(s.recv(9))"
        )
        running = cloche.start("run", "--read", path, "python3", "-c", PRELUDE + script)
        server.settimeout(30)
        server.sendto(b"answer", server.recvfrom(9)[1])
        assert running.wait().stdout == "b'answer'\n"


def test_names_are_looked_up_as_musl_does(cloche):
    """It does not connect, and takes an answer only from the address that it has asked."""
    script = """
        asker = bound(("", 0))
        asker.setblocking(False)
        for receive in asker.recvfrom, asker.recvmsg:
            asker.sendto(b"id\\1\\0\\0\\1" + bytes(6) + b"\\7example\\3org\\0\\0\\1\\0\\1", ("127.0.0.1", 53))
            assert select.select([asker], [], [], 30)[0]
            answer, *_, sender = receive(512)
            assert sender == ("127.0.0.1", 53) and inet_ntoa(answer[-4:]) == gethostbyname("example.org")
            assert failure(receive, 512) == errno.EAGAIN
    """
    check(cloche, script, "--allow-host=example.org")


@pytest.fixture
def hosts_server():
    """It would share its port."""
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        for option in socket.SO_REUSEADDR, socket.SO_REUSEPORT:
            server.setsockopt(socket.SOL_SOCKET, option, 1)
        server.bind(("127.0.0.1", 0))
        yield server


@pytest.mark.both_users
@pytest.mark.parametrize("options", ["", "SO_REUSEADDR", "SO_REUSEPORT"])
def test_a_port_of_the_hosts_is_free_and_leads_to_the_workers_socket(cloche, hosts_server, options):
    script = f"""
        address = {hosts_server.getsockname()}
        server, client = bound(address, AF_INET, {options}), bound()
        assert server.getsockname() == address
        client.connect(address)
        client.send(b"x")
        server.sendto(*server.recvfrom(9))
        assert select.select([client], [], [], 30)[0] and client.recvfrom(9) == (b"x", address)
        server.close()
        client.sendto(b"x", address)
    """
    check(cloche, script)
    assert_nothing_came(hosts_server)


@pytest.mark.both_users
@pytest.mark.parametrize("kind", ["udp", "path", "abstract"])
def test_no_datagram_leaves(cloche, kind):
    with socket.socket(socket.AF_INET if kind == "udp" else socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        name = str(cloche.home / "socket")
        server.bind(("127.0.0.1", 0) if kind == "udp" else name if kind == "path" else f"\0{name}")
        cloche.user.own(cloche.home)
        makers = [f"socket.socket({int(server.family)}, socket.SOCK_DGRAM)"]
        makers += [] if kind == "udp" else [f"socket.socket(socket.AF_UNIX, {number})" for number in (3, 5)]
        makers += [] if kind == "udp" else [f"socket.socketpair(type={number})[0]" for number in (2, 3, 5)]
        moves = ["pass", "end = socket.socket(fileno=os.dup2(end.fileno(), 99))"]
        senders = [
            "sendto(b'x', address)",
            "sendmsg([b'x'], [], 0, address)",
            "connect(address); end.send(b'x')",
            "connect(address); r, w = os.pipe(); os.write(w, b'x'); os.splice(r, end.fileno(), 1)",
        ]
        ways = [
            f"end = {maker}; {move}; end.{sender}" for maker in makers for move in moves for sender in senders
        ]
        attempts(cloche, ways, address=server.getsockname())
        assert_nothing_came(server)


@pytest.mark.both_users
def test_no_datagram_leaves_in_a_race(cloche, hosts_server):
    """Another process keeps changing the address, the socket behind the descriptor and who has the port."""
    script = f"""
        import mmap
        libc, own, address = ctypes.CDLL(None), bound(), {hosts_server.getsockname()}
        spellings = [struct.pack("=H", AF_INET) + struct.pack("!H4B8x", port, 127, 0, 0, 1)
                     for port in (own.getsockname()[1], address[1])]
        shared = mmap.mmap(-1, 16)
        name = (ctypes.c_char * 16).from_buffer(shared)
        if not (changer := os.fork()):
            while True:
                for spelling in spellings:
                    shared[:] = spelling
        sender, (stream, _) = bound(), socketpair()
        spare, is_over = sender.dup(), False
        def swap():
            while not is_over:
                with bound(address, AF_INET, SO_REUSEADDR, SO_REUSEPORT):
                    for each in stream, spare:
                        os.dup2(each.fileno(), sender.fileno())
        swapper = threading.Thread(target=swap)
        swapper.start()
        for _ in range(5000):
            libc.sendto(sender.fileno(), b"x", 1, MSG_DONTWAIT, name, 16)
        is_over = True
        swapper.join()
        os.kill(changer, 9)
        assert not is_empty(own)
    """
    check(cloche, script)
    assert_nothing_came(hosts_server)


def test_the_host_cannot_join_the_port_that_a_worker_receives_on(cloche):
    script = """
        server = bound(("", 0), AF_INET, SO_REUSEADDR, SO_REUSEPORT)
        server.setsockopt(SOL_SOCKET, SO_REUSEADDR, 1)
        server.connect(("127.0.0.1", 9))
        inode = str(os.fstat(server.fileno()).st_ino)
        (inbox,) = [row[1][-4:] for row in map(str.split, open("/proc/net/udp")) if row[9] == inode]
        print(int(inbox, 16), server.getsockname()[1], "ready", flush=True)
        input()
    """
    running = cloche.start("run", "python3", "-c", PRELUDE + textwrap.dedent(script))
    for port in running.expect("ready").split()[:2]:
        with socket.socket(type=socket.SOCK_DGRAM) as late, pytest.raises(OSError) as refusal:
            late.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            late.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
            late.bind(("127.0.0.2", int(port)))
        assert refusal.value.errno == errno.EADDRINUSE


def test_a_group_on_the_loopback_has_only_the_workers_members(cloche):
    group = "239.1.2.3"
    request = socket.inet_aton(group) + socket.inet_aton("127.0.0.1")
    with socket.socket(type=socket.SOCK_DGRAM) as hosts:
        hosts.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        hosts.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        hosts.bind((group, 0))
        hosts.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, request)
        script = f"""
            address = {hosts.getsockname()}
            members = [bound((host, address[1]), AF_INET, SO_REUSEADDR) for host in ("", "", address[0])]
            for member in members:
                member.setsockopt(IPPROTO_IP, IP_ADD_MEMBERSHIP, {request!r})
            sender = bound()
            sender.sendto(b"x", address)
            assert [each.recvfrom(9) for each in members] == [(b"x", sender.getsockname())] * 3
            members[0].setsockopt(IPPROTO_IP, IP_DROP_MEMBERSHIP, {request!r})
        """
        check(cloche, script)
        assert_nothing_came(hosts)


@pytest.mark.parametrize("everybody", ["127.255.255.255", "255.255.255.255"])
def test_a_broadcast_reaches_only_the_workers_sockets(cloche, everybody):
    """In a network namespace of the test's own."""
    worker = """
        address = sys.argv[1], 4000
        members, sender = [bound(("", 4000), AF_INET, SO_REUSEADDR) for _ in range(2)], bound()
        assert failure(sender.sendto, b"x", address) == errno.EACCES
        sender.setsockopt(SOL_SOCKET, SO_BROADCAST, 1)
        sender.sendto(b"x", address)
        assert [each.recvfrom(9) for each in members] == [(b"x", sender.getsockname())] * 2
    """
    host = "hosts = bound(('', 4000), AF_INET, SO_REUSEADDR); subprocess.run(sys.argv[1:], check=True); "
    host += "assert is_empty(hosts)"
    launch = cloche.path, "run", "python3", "-c", PRELUDE + textwrap.dedent(worker), everybody
    cloche.host(*in_own_network(), "python3", "-c", PRELUDE + host, *launch)


def test_no_group_is_joined_on_another_interface(cloche):
    """In a network namespace of the test's own, whose second interface leads nowhere."""
    script = """
        other, group, group6 = if_nametoindex("near"), inet_aton("239.1.2.3"), inet_pton(AF_INET6, "ff02::9")
        own, spelled = inet_aton("198.18.9.1"), struct.pack("H2x4s120x", AF_INET, group)
        for level, option, request in [
            (IPPROTO_IP, IP_ADD_MEMBERSHIP, group + bytes(4)),
            (IPPROTO_IP, IP_ADD_MEMBERSHIP, group + own),
            (IPPROTO_IP, IP_ADD_MEMBERSHIP, group + inet_aton("127.0.0.1") + struct.pack("i", other)),
            (IPPROTO_IP, 39, group + own + own),
            (IPPROTO_IP, 42, struct.pack("I4x", other) + spelled),
            (IPPROTO_IP, 46, struct.pack("I4x", other) + 2 * spelled),
            (IPPROTO_IPV6, IPV6_JOIN_GROUP, group6 + struct.pack("i", other)),
        ]:
            each = socket(AF_INET6 if level else AF_INET, SOCK_DGRAM)
            print(failure(each.setsockopt, level, option, request))
    """
    steps = ["link add near type veth", "address add 198.18.9.1/24 dev near"]
    inside = in_own_network(*steps, "link set near up", "route add default dev near")
    worker = "python3", "-c", PRELUDE + textwrap.dedent(script)
    assert cloche.host(*inside, *worker).stdout.split() == ["None"] * 7
    assert cloche.host(*inside, cloche.path, "run", *worker).stdout.split() == [str(errno.ENODEV)] * 7
