"""Kernels without nftables or leases, for which a seccomp filter stands in."""

import errno
import fcntl
import platform
import struct

from support.standins import SECRET

NETLINK_NETFILTER = 12
SOCKET, FCNTL = {"x86_64": (41, 72), "aarch64": (198, 25)}[platform.machine()]


def run_without(cloche, call, argument, value, *arguments, **options):
    """`cloche run`, where that system call fails if its argument has that value."""
    load, unless, give = 0x20, 0x15, 0x06
    steps = [
        (load, 0, 0, 0),
        (unless, 0, 3, call),
        (load, 0, 0, 16 + 8 * argument),
        (unless, 0, 1, value),
        (give, 0, 0, 0x50000 | errno.EINVAL),
        (give, 0, 0, 0x7FFF0000),
    ]
    cloche.write("filter", b"".join(struct.pack("HBBI", *step) for step in steps))
    script = 'exec bwrap --dev-bind / / --seccomp 9 "$@" 9< filter'
    return cloche.host("sh", "-c", script, "sh", cloche.path, "run", *arguments, **options)


def test_without_nftables_hosts_are_reached_and_a_server_on_the_loopback_keeps_their_port(cloche, parent):
    script = """import errno, socket, ssl
try:
    socket.create_server(("0.0.0.0", 8443))
except OSError as error:
    print(errno.errorcode[error.errno])
own = socket.create_server(("127.0.0.1", 8443))
for host in ("example.org", 8443), ("a.test", 9443):
    ssl._create_unverified_context().wrap_socket(socket.create_connection(host))"""
    options = "--allow-host=example.org:8443", "--allow-host=*.test:9443", "--", "python3", "-c", script
    assert run_without(cloche, SOCKET, 2, NETLINK_NETFILTER, *options).stdout == "EADDRINUSE\n"
    assert parent.requests == ["CONNECT example.org:8443", "CONNECT a.test:9443"]


def test_without_leases_the_worker_starts_when_its_certificates_are_there(cloche):
    script = "for file in roots.pem authority.pem roots.jks; do test -s /dev/cloche/$file || exit; done"
    options = "--inject=KEY@example.org", "--secret=KEY", "--", "sh", "-c", script
    run_without(cloche, FCNTL, 1, fcntl.F_SETLEASE, *options, env={"KEY": SECRET})
