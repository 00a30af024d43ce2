"""The promises of SECURITY.md. A worker tries each forbidden thing on what the test made: in every sandbox it
must fail, and in the trusted profile, as a control, succeed."""

import ctypes
import os
import platform
import socket

import pytest

pytestmark = pytest.mark.both_users

PRELUDE = """
import ctypes, fcntl, os, socket, termios
libc = ctypes.CDLL(None, use_errno=True)
def check(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "refused")
try:
    %s
    print("allowed")
except OSError:
    print("refused")
"""


def forbidden(cloche, attempt, *options, profiles=("governed", "strict", "restricted")):
    for profile in profiles:
        assert cloche.python(PRELUDE % attempt, *options, "--profile", profile).stdout.strip() == "refused"
    if cloche.python(PRELUDE % attempt, *options, "--profile", "trusted").stdout.strip() != "allowed":
        pytest.fail("the control failed too")


def test_other_files_are_out_of_sight(cloche):
    key = cloche.write(cloche.home / "key")
    (cloche.dir / "link").symlink_to(key)
    for path in key, "link", "../home/key":
        forbidden(cloche, f"open('{path}')", "-C", ".")


def test_a_read_grant_cannot_be_changed(cloche):
    file = cloche.write("file")
    for attempt in "open('%s', 'w')", "os.chmod('%s', 0o600)", "os.utime('%s')":
        forbidden(cloche, attempt % file, "--read", file)


def test_a_read_grant_covers_the_mounts_below_it(cloche):
    cloche.mkdir("data/below")
    mounted = 'mount -t tmpfs x data/below; exec "$@"'
    unshare = ["unshare", "--mount", *([] if cloche.user.is_root else ["--map-root-user"])]
    run = [*unshare, "sh", "-ec", mounted, "sh", cloche.path, "run", "--read", "data"]
    attempt = ["touch", cloche.dir / "data/below/new"]
    assert "Read-only" in cloche.host(*run, *attempt, status=1).stderr
    cloche.host(*run, "--profile", "trusted", *attempt)


def test_other_processes_are_out_of_reach(cloche):
    other = cloche.start_host("sleep", "600")
    forbidden(cloche, f"os.kill({other.pid}, 0)")
    forbidden(cloche, f"open('/proc/{other.pid}/environ')")


@pytest.mark.parametrize("kind", ["path", "abstract", "loopback"])
def test_host_sockets_are_out_of_reach(cloche, kind):
    with socket.socket(socket.AF_INET if kind == "loopback" else socket.AF_UNIX) as server:
        name = str(cloche.home / "socket")
        server.bind(("127.0.0.1", 0) if kind == "loopback" else f"\0{name}" if kind == "abstract" else name)
        server.listen()
        cloche.user.own(cloche.home)
        forbidden(cloche, f"socket.socket({int(server.family)}).connect({server.getsockname()!r})", "-C", ".")


def test_a_worker_has_sockets_and_semaphores_of_its_own(cloche):
    script = "import multiprocessing as m; print(m.Pool(2).map(abs, [-1]), m.Manager().list([2]))"
    assert cloche.python(script, "--profile", "restricted").stdout == "[1] [2]\n"


def test_the_host_network_leaves_out_abstract_sockets(cloche):
    if ctypes.CDLL(None).syscall(444, None, 0, 1) < 6:
        pytest.skip("this kernel's Landlock has no scopes")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(f"\0{cloche.dir}")
        server.listen()
        attempt = f"socket.socket(socket.AF_UNIX).connect({server.getsockname()!r})"
        forbidden(cloche, attempt, "--network", "host", profiles=["governed", "strict"])


def test_shared_memory_is_out_of_reach(cloche):
    libc, key = ctypes.CDLL(None), os.getpid() + 0x7000000
    segment = libc.shmget(key, 1, 0o3666)
    assert segment >= 0
    try:
        forbidden(cloche, f"check(libc.shmget({key}, 1, 0))")
    finally:
        libc.shmctl(segment, 0, None)


@pytest.mark.parametrize(
    "attempt",
    [
        "open('file', 'w'); os.chmod('file', 0o4700)",
        "os.fchmod(os.open('file', os.O_CREAT), 0o2700)",
        "os.open('file', os.O_CREAT, 0o4700)",
        "check(libc.unshare(0x10000000))",
    ],
)
def test_no_privilege_can_be_made(cloche, attempt):
    forbidden(cloche, attempt)


def test_a_worker_holds_no_privilege(cloche):
    status = "grep -E '^(Cap|NoNewPrivs|Seccomp:)' /proc/self/status | cut -f2"
    assert cloche.sh(status).stdout.split() == ["0" * 16] * 5 + ["1", "2"]
    assert cloche.sh(status, "--profile", "trusted").stdout != cloche.sh(status).stdout


def test_keyrings_are_out_of_reach(cloche):
    keyctl = {"x86_64": 250, "aarch64": 219}[platform.machine()]
    attempt = f"check(libc.syscall({keyctl}, 0, -2, 1))"  # makes a keyring for this process alone
    if cloche.host("python3", "-c", PRELUDE % attempt).stdout != "allowed\n":
        pytest.skip("this host offers no keyrings")
    forbidden(cloche, attempt)


def test_nothing_is_typed_into_a_terminal(cloche):
    attempt = "fcntl.ioctl(0, termios.TIOCSTI, b' ')"
    if "allowed" not in cloche.python(PRELUDE % attempt, "--tty", "--profile", "trusted").stdout:
        pytest.skip("this kernel refuses TIOCSTI by itself")
    forbidden(cloche, attempt, "--tty")


@pytest.mark.as_root
def test_roots_files_stay_unreadable(cloche):
    setup = 'mount -t tmpfs -o mode=755 x /opt; umask 077; echo text > /opt/file; exec "$@"'
    run = ["unshare", "--mount", "sh", "-ec", setup, "sh", cloche.path, "run"]
    assert "Permission denied" in cloche.host(*run, "cat", "/opt/file", status=1).stderr
    assert cloche.host(*run, "--profile", "trusted", "cat", "/opt/file").stdout == "text\n"


def test_the_callers_environment_is_in_no_process(cloche):
    search = "cat /proc/$PPID/environ /proc/[0-9]*/environ /proc/[0-9]*/cmdline | grep -ac 'in[h]erited'"
    other = cloche.start_host("sleep", "600", env={"CANARY": f"{cloche.dir}inherited"})
    assert cloche.sh(search, env={"CANARY": "inherited"}, status=1).stdout == "0\n"
    cloche.sh(f"grep -aq 'in[h]erited' /proc/{other.pid}/environ", "--profile", "trusted")


def test_resolv_conf_is_followed_and_its_siblings_are_not(cloche):
    cloche.write("run/resolve/stub.conf", "nameserver 192.0.2.1\n")
    cloche.write("run/resolve/sibling")
    (cloche.dir / "run/current").symlink_to("resolve/stub.conf")
    (cloche.mkdir("etc") / "resolv.conf").symlink_to("../run/current")
    setup = 'mount --bind run /run; mount --bind etc /etc; exec "$@"'
    unshare = ["unshare", "--mount", *([] if cloche.user.is_root else ["--map-root-user"])]
    run = [*unshare, "sh", "-ec", setup, "sh", cloche.path, "run"]
    probe = ["sh", "-c", "cat /etc/resolv.conf; ls /run/resolve"]
    assert cloche.host(*run, "--network", "host", *probe).stdout == "nameserver 192.0.2.1\nstub.conf\n"
    assert cloche.host(*run, *probe, status=2).stdout == ""
