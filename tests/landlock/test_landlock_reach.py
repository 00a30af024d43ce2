"""The host's processes and network, which a worker without namespaces has right before it."""

import ctypes
import errno
import fcntl
import os
import resource
import signal
import socket
from pathlib import Path

import pytest

from support.landlock import VERSION_VARIABLE, assert_nothing_came, attempts
from support.processes import is_running, state, wait_until

ON_A_PROCESS = [
    "os.kill(pid, signal.SIGURG)",
    "os.killpg(pid, signal.SIGURG)",
    "check(libc.tgkill(pid, pid, signal.SIGURG))",
    "check(libc.sigqueue(pid, signal.SIGURG, 0))",
    "signal.pidfd_send_signal(os.pidfd_open(pid), signal.SIGURG)",
    "resource.prlimit(pid, resource.RLIMIT_NOFILE, (50, 50))",
    "os.setpriority(os.PRIO_PROCESS, pid, 19)",
    "os.sched_setaffinity(pid, os.sched_getaffinity(0))",
    "os.sched_setscheduler(pid, os.SCHED_BATCH, os.sched_param(0))",
    *(f"open(f'/proc/{{pid}}/{name}').close()" for name in ("cmdline", "environ", "status", "mem")),
    "open(f'/proc/{pid}/task/{pid}/cmdline')",
    "os.open('cmdline', os.O_RDONLY, dir_fd=os.open(f'/proc/{pid}', os.O_PATH))",
    "open(f'/proc/{pid}/oom_score_adj', 'w')",
    "check(libc.ptrace(0x4206, pid, 0, 0))",
]


@pytest.fixture(params=[None, "2"], ids=["newest", "version-2"])
def version(request, cloche):
    if request.param:
        cloche.env[VERSION_VARIABLE] = request.param


@pytest.mark.both_users
def test_only_its_own_processes_are_in_reach(cloche, version):
    other = cloche.start_host("sleep", "600")
    limit = resource.prlimit(other.pid, resource.RLIMIT_NOFILE) if cloche.user.uid == os.getuid() else None
    for pid in other.pid, "os.getppid()":
        results = attempts(cloche, [f"pid = {pid}; {attempt}" for attempt in ON_A_PROCESS])
        assert [attempt for attempt, number in results.items() if not number] == []
    assert is_running(other.pid)
    assert limit is None or resource.prlimit(other.pid, resource.RLIMIT_NOFILE) == limit

    own = "pid = subprocess.Popen(['sleep', '600'], start_new_session=True, stdout=subprocess.DEVNULL).pid"
    results = attempts(cloche, [f"{own}; {attempt}" for attempt in ON_A_PROCESS])
    assert [attempt for attempt, number in results.items() if number] == []


def test_a_descriptor_signals_no_other_process(cloche, version):
    other = cloche.start_host("sleep", "600")
    attempt = (
        f"r, w = os.pipe(); fcntl.fcntl(r, fcntl.F_SETOWN, {other.pid}); "
        "fcntl.fcntl(r, 10, signal.SIGKILL); "
        "fcntl.fcntl(r, fcntl.F_SETFL, os.O_ASYNC); os.write(w, b'x')"
    )
    attempts(cloche, [attempt])
    other.signal(15)
    assert other.process.wait() == -15


def test_the_supervisors_group_is_no_way_to_it(cloche, version):
    script = "import os; os.setpgid(0, os.getppid()); os.kill(0, 9)"
    assert "supervisor" not in cloche.python(script, status=None).stderr


TAKING_OVER = """
import ctypes, fcntl, os, platform, struct
libc = ctypes.CDLL(None, use_errno=True)
seccomp = {"x86_64": 317, "ppc64le": 358}.get(platform.machine(), 277)
allow_all = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
with open("result", "w") as result, open("go") as go:
    print(os.getppid(), "waiting", flush=True)
    fcntl.flock(go, fcntl.LOCK_SH)
    listener = libc.syscall(seccomp, 1, 8, struct.pack("HP", 1, ctypes.addressof(allow_all)))
    print(listener, ctypes.get_errno(), file=result)
"""


def test_a_worker_that_outlives_the_broker_cannot_take_its_place(cloche):
    with open(cloche.write("go")) as go:
        fcntl.flock(go, fcntl.LOCK_EX)
        running = cloche.start("run", "-C", ".", "python3", "-c", TAKING_OVER)
        supervisor = int(running.expect("waiting").split()[0])
        keeper = int(Path(f"/proc/{supervisor}/stat").read_text().rpartition(")")[2].split()[1])
        os.kill(keeper, signal.SIGSTOP)
        try:
            wait_until(lambda: state(keeper) == "T", "the keeper has stopped")
            os.kill(supervisor, signal.SIGKILL)
            tasks = Path(f"/proc/{supervisor}/task")
            wait_until(lambda: not is_running(supervisor) and len(os.listdir(tasks)) == 1, "it has ended")
            assert (cloche.dir / "result").read_text() == ""
            go.close()
            wait_until((cloche.dir / "result").read_text, "the worker has tried")
        finally:
            os.kill(keeper, signal.SIGCONT)
    assert (cloche.dir / "result").read_text() == f"-1 {errno.EBUSY}\n"
    running.wait(status=125)


def test_its_processes_can_use_each_others_descriptors(cloche):
    script = "(echo own >> /proc/$$/fd/1); cat /proc/$PPID/fd/0 2>/dev/null || echo refused"
    assert cloche.sh(script).stdout == "own\nrefused\n"


def test_system_v_objects_are_the_sandboxs_own(cloche):
    libc = ctypes.CDLL(None)
    segment = libc.shmget(0, 1, 0o1666)
    try:
        own = "id = libc.shmget(7, 1, 0o1600); assert libc.shmget(7, 1, 0) == id"
        own += "; open('id', 'w').write(str(id))"
        results = attempts(cloche, [own, f"check(libc.shmctl({segment}, 2, bytes(200)))"], "-C", ".")
    finally:
        libc.shmctl(segment, 0, None)
    assert list(results.values()) == [0, errno.EINVAL]
    assert libc.shmctl(int((cloche.dir / "id").read_text()), 2, ctypes.create_string_buffer(200)) < 0


def test_no_way_leads_to_the_hosts_tcp_server(cloche):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as server:
        ways = [
            "socket.socket().connect(address)",
            "socket.socket().connect(('0.0.0.0', address[1]))",
            "socket.socket(socket.AF_INET6).connect(('::ffff:127.0.0.1', address[1]))",
            "socket.socket().sendto(b'x', socket.MSG_FASTOPEN, address)",
            "socket.socket().sendmsg([b'x'], [], socket.MSG_FASTOPEN, address)",
            "socket.socket().setsockopt(socket.IPPROTO_TCP, 30, 1)",
            "socket.socket(proto=262).connect(address)",
            "own = socket.create_server(('127.0.0.2', address[1])); socket.socket().connect(address)",
        ]
        results = attempts(cloche, ways, address=server.getsockname())
        assert [attempt for attempt, number in results.items() if not number] == []
        assert_nothing_came(server)


@pytest.mark.parametrize("ending", ["close()", "shutdown(socket.SHUT_RDWR)"])
def test_a_port_that_the_worker_gave_up_is_the_hosts_again(cloche, ending):
    script = f"""
import socket
own = socket.create_server(("127.0.0.1", 0))
address = own.getsockname()
own.{ending}
print(address[1], "ready", flush=True)
input()
print(socket.socket().connect_ex(address))
"""
    running = cloche.start("run", "python3", "-c", script)
    port = int(running.expect(" ready").split()[0])
    with socket.create_server(("127.0.0.1", port)) as server:
        assert running.wait(input="\n").stdout.split()[-1] == str(errno.ECONNREFUSED)
        assert_nothing_came(server)


def test_its_own_servers_work(cloche):
    talk = "client = socket.socket(server.family); client.connect(address); "
    talk += "server.accept()[0].send(b'x'); client.recv(1)"
    servers = [
        "server = socket.create_server(('', 0)); address = 'localhost', server.getsockname()[1]",
        "server = socket.socket(); server.listen(); address = server.getsockname()",
        "probe = socket.socket(); probe.bind(('127.0.0.1', 0)); address = probe.getsockname(); "
        "probe.close(); server = socket.socket(); server.bind(address); server.listen()",
        "first = socket.create_server(('127.0.0.1', 0), reuse_port=True); address = first.getsockname(); "
        "server = socket.create_server(address, reuse_port=True); first.close()",
        *(
            f"server = socket.socket(socket.AF_UNIX); server.bind({name}); "
            f"server.listen(); address = {address}"
            for name, address in [
                ("'here'", "'here'"),
                ("os.environ['TMPDIR'] + '/s'", "server.getsockname()"),
                ("'\\0name'", "'\\0name'"),
                ("''", "server.getsockname()"),
            ]
        ),
    ]
    results = attempts(cloche, [f"{server}; {talk}" for server in servers])
    assert [attempt for attempt, number in results.items() if number] == []


def test_closed_sockets_do_not_pile_up(cloche):
    attempt = "kept = socket.socket(); [socket.socket().close() for _ in range(1000)]; kept.listen()"
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))}
    assert (
        cloche.python(f"import socket; {attempt}; print(kept.getsockname()[1] > 0)", **limit).stdout
        == "True\n"
    )


def listeners_of(uid):
    tables = [path.read_text().splitlines()[1:] for path in Path("/proc/net").glob("tcp*")]
    return [
        row[1] for table in tables for row in map(str.split, table) if row[3] == "0A" and row[7] == str(uid)
    ]


def test_the_relay_has_no_listener_on_the_host(cloche):
    if os.getuid() != 0:
        pytest.skip("only root can give the launch a user of its own")
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        script = f"import socket; link = socket.create_connection(('127.0.0.1', {port})); "
        script += "print('ready', flush=True); "
        script += (
            "input(); own = socket.create_server(('127.0.0.1', 0)); print('serving', flush=True); input()"
        )
        running = cloche.start("run", f"--allow-host=localhost:{port}", "python3", "-c", script)
        running.expect("ready")
        assert listeners_of(cloche.user.uid) == []
        running.send("\n")
        running.expect("serving")
        assert len(listeners_of(cloche.user.uid)) == 1


def test_the_record_says_what_is_left_open(cloche):
    cloche.run("--record=record.json", "true")
    controls = {control["name"]: control["mechanism"] for control in cloche.record()["controls"]}
    assert controls["filesystem"] == "landlock"
    assert [name for name in controls if controls[name] == "none"] == ["metadata", "private_tmp", "ingress"]


def test_too_old_a_kernel_is_refused(cloche):
    assert "Linux 5.19" in cloche.refused("run", "true", env={VERSION_VARIABLE: "1"})
