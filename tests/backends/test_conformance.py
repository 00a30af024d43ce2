"""A worker sees the same, and ends the same, on every back end."""

import json
import os
import signal
import socket
import stat
import uuid
from pathlib import Path

import pytest

from support.processes import DEADLINE, descendants, is_running, scan_proc, wait_until

SURVEY = r"""
import json, os, resource, socket, stat, sys

def describe(path):
    status = os.lstat(path)
    if stat.S_ISLNK(status.st_mode):
        return os.readlink(path)
    if stat.S_ISCHR(status.st_mode) or path == "/dev/pts":
        return stat.filemode(status.st_mode)
    return [stat.filemode(status.st_mode), status.st_uid == os.getuid(), os.access(path, os.W_OK)]

paths = ["/"] + [f"{top}/{name}" for top in ("", "/dev", "/dev/pts") for name in os.listdir(top or "/")]
for top in "/tmp", "/worker", "/sys/fs", "/volume":
    paths += [f"{parent}/{name}" for parent, folders, files in os.walk(top) for name in folders + files]
status = dict(line.split(":", 1) for line in open("/proc/self/status"))
json.dump({
    # bubblewrap's /dev has this link too, to a file that nobody inside can read.
    "files": {path: describe(path) for path in paths if path != "/dev/core"},
    "environment": dict(os.environ),
    "place": [os.getcwd(), os.umask(0), socket.gethostname(), socket.if_nameindex()],
    "user": [os.getresuid(), os.getresgid(), len(os.getgroups())],
    "parent": [os.getppid(), len([name for name in os.listdir("/proc") if name.isdigit()])],
    "descriptors": sorted(os.listdir("/proc/self/fd")),
    "limits": [resource.getrlimit(resource.RLIMIT_NOFILE), sorted(os.sched_getaffinity(0))],
    "status": {key: status[key] for key in status if key.startswith(("Cap", "NoNewPrivs", "SigBlk"))},
    "seccomp": status["Seccomp"],
    "cgroups": sorted({line.rpartition(":")[2] for line in open("/proc/self/cgroup")}),
}, sys.stdout)
"""


@pytest.mark.both_users
@pytest.mark.parametrize("extra", [[], ["--tmp-size=8M"]], ids=["plain", "tmp-size"])
def test_the_view_is_the_native_one(cloche, backend, extra):
    for name in (
        "project/.env",
        "project/a/b/key",
        "project/a/b/kept",
        "project/hidden/file",
        "data/real/file",
    ):
        cloche.write(name, "content")
    cloche.host("ln", "-s", "data/real", "link")
    options = [*extra, "-C", "project", "--read", "link", "--mask=project/a/b/key", "--mask=project/hidden"]
    options += ["-v", "data:/volume:ro", "-v", "data:{worker}/cache/deep/er", "--tmpfs=/volume/real"]
    options += ["-e", "OUT={worker}/out/put", "--tmpfs={worker}/scratch"]

    survey = json.loads(cloche.python(SURVEY, backend, *options).stdout)

    native = json.loads(cloche.python(SURVEY, "--backend=native", *options).stdout)
    assert survey.pop("files") == native.pop("files")
    assert survey == native
    assert survey["user"][0] == [cloche.user.uid] * 3
    assert int(survey["status"]["CapEff"], 16) == int(survey["status"]["CapBnd"], 16) == 0


@pytest.mark.both_users
def test_grants_masks_and_pins_hold(cloche, backend):
    cloche.write("project/.env", "hidden")
    cloche.write("project/a/key", "hidden")
    cloche.write('shelf, with: odd="name"/book', "readable\n", mode=0o600)
    script = """
        cat .env a/key ../shelf*/book
        mv a b 2>/dev/null || echo pinned
        touch ../shelf*/book 2>/dev/null || echo read-only
        head -c1 /etc/shadow 2>/dev/null || echo unprivileged
        echo made > new; echo reopened > /dev/stdout
    """
    options = ["-C", "project", "--mask=project/a/key", "--read", 'shelf, with: odd="name"']

    result = cloche.sh(script, backend, *options)

    assert result.stdout.split() == ["readable", "pinned", "read-only", "unprivileged", "reopened"]
    assert sorted(path.name for path in (cloche.dir / "project").iterdir()) == [".env", "a", "new"]
    made = (cloche.dir / "project/new").stat()
    assert (made.st_uid, made.st_gid) == (cloche.user.uid, cloche.user.gid)


@pytest.mark.as_root
def test_root_picks_the_identity_on_the_host(cloche, backend):
    cloche.mkdir("open", 0o777)
    assert cloche.sh("id -u; touch new", backend, "-C", "open", "--user=4321:4322").stdout == "0\n"
    made = (cloche.dir / "open/new").stat()
    assert (made.st_uid, made.st_gid) == (4321, 4322)


def test_the_callers_groups_still_open_files(cloche, backend):
    if os.getuid() != 0:
        pytest.skip("only root can give a user another group")
    if "podman" in backend:
        pytest.skip("a rootless Podman keeps the groups of its first use")
    os.chown(cloche.write("shared", "by group", mode=0o040), 0, 4323)
    assert cloche.sh("cat shared", backend, "-C", ".", extra_groups=[4323]).stdout == "by group"


def test_values_arrive_whole(cloche, backend):
    values = {"EMPTY": b"", "LINES": b"a\nb\n", "LARGE": b"x" * 102400, "RAW": b"\xff\xfe=\x01"}
    script = f"import os; print([os.environb[name.encode()].hex() for name in {list(values)}])"
    result = cloche.python(script, backend, *(f"--env={name}" for name in values), env=values)
    assert result.stdout == f"{[value.hex() for value in values.values()]}\n"


@pytest.mark.both_users
def test_no_value_reaches_another_process(cloche, backend):
    secret, public, imported = (uuid.uuid4().hex for _ in range(3))
    cloche.write("values", f"LD_PRELOAD=\nDOCKER_HOST=unix:///{imported}\nPATH=/bin:/{imported}\n")
    cloche.write("spec.json", json.dumps({"version": 1, "env": {"BASH_ENV": public, "VALUE": "{secret}"}}))
    options = ["--spec=spec.json", "--env-file=values", "--secret=VALUE=env:SOURCE"]
    script = 'echo "$VALUE"; read line'
    running = cloche.start(
        "run", backend, *options, "sh", "-c", script, env={"SOURCE": secret, "COPY": f"a {secret}"}
    )
    running.expect("[REDACTED]\n")

    [worker] = scan_proc("environ", public)
    assert Path(f"/proc/{worker}/cmdline").read_bytes().startswith(b"/usr/bin/sh\0")
    assert scan_proc("environ", imported) == [worker]
    assert set(scan_proc("environ", secret)) - {running.pid} == {worker}
    assert [scan_proc("cmdline", value) for value in (secret, public, imported)] == [[], [], []]
    running.wait(input="\n")


def test_streams_and_secret_files(cloche, backend):
    script = 'cat; cat "$KEY" >&2; stat -c %a "$KEY"'
    result = cloche.sh(script, backend, "--secret-as-file=KEY", input="in\n", env={"KEY": "a long secret"})
    assert (result.stdout, result.stderr) == ("in\n600\n", "[REDACTED]")


@pytest.mark.both_users
def test_a_terminal_is_the_workers_own(cloche, backend):
    result = cloche.sh("test -t 0 && test -t 1 && echo direct > /dev/tty", backend, "--tty")
    assert result.stdout == "direct\r\n"


@pytest.mark.parametrize(
    "script, status, reason",
    [("exit 125", 125, "exited"), ("kill -KILL $$", 137, "signaled"), ("sleep 300 & exit 3", 3, "exited")],
)
def test_the_status_is_the_workers(cloche, backend, script, status, reason):
    assert cloche.sh(script, backend, "--record=record.json", status=status).stderr == ""
    assert cloche.record()["outcome"]["reason"] == reason
    assert {"name": "backend", "mechanism": backend.partition("=")[2]} in cloche.record()["controls"]


def test_a_program_that_cannot_start(cloche, backend):
    cloche.write("script", "#!/missing\n", mode=0o755)
    assert "interpreter" in cloche.refused("run", backend, "./script", status=127)


def test_a_time_out_goes_through_the_killer(cloche, backend):
    wrapper = cloche.write("wrapper", '#!/bin/sh\necho wrapped\nexec "$@"\n', mode=0o755)
    killer = cloche.write(
        "killer", f"#!/bin/sh\necho $2 > {cloche.dir}/out/killed\nkill -$2 -$1\n", mode=0o755
    )
    options = ["--exec-wrapper", wrapper, "--exec-killer", killer, "--write", cloche.mkdir("out")]
    assert cloche.run(backend, *options, "--timeout=1s", "sleep", 300, status=124).stdout == "wrapped\n"
    assert (cloche.dir / "out/killed").read_text() == "TERM\n"


def test_signals_reach_the_worker(cloche, backend):
    running = cloche.start("run", backend, "sh", "-c", "trap 'exit 7' INT; echo ready; sleep 300 & wait")
    running.expect("ready")
    running.signal(signal.SIGINT)
    running.wait(7)


def test_workers_with_one_private_root_do_not_see_each_other(cloche, backend):
    root = cloche.mkdir("root")
    launch = ["run", backend, "--workspace=.", "--private-root", root, "sh", "-c"]
    script = "echo mine > ~/note; echo ready; read go; find root -name note; cat ~/note"
    workers = []
    for _ in range(2):
        workers.append(cloche.start(*launch, script))
        workers[-1].expect("ready\n")
    assert len(list(root.rglob("note"))) == 2
    for worker in workers:
        assert worker.wait(input="\n").stdout == "ready\nmine\n"
    assert list(root.iterdir()) == []


def test_nothing_outlives_a_killed_caller(cloche, backend):
    mark = uuid.uuid4().hex
    options = ["--private-root", cloche.tmp, "--env=MARK"]
    running = cloche.start("run", backend, *options, "sh", "-c", "echo ready; sleep 300", env={"MARK": mark})
    running.expect("ready")
    processes = descendants(running.pid) + scan_proc("environ", mark)
    assert len(list(cloche.tmp.glob("cloche-private-*/*/home"))) == 1

    running.signal(signal.SIGKILL)

    wait_until(lambda: not any(map(is_running, processes)), "the launch has ended")
    assert list(cloche.tmp.glob("cloche-*")) == []


@pytest.mark.both_users
def test_limits_hold(cloche, backend):
    script = "head -c 700k /dev/zero > /tmp/a && ! head -c 700k /dev/zero > /dev/shm/b && nproc"
    processor = min(os.sched_getaffinity(0))
    assert cloche.sh(script, backend, "--tmp-size=1M", f"--cpus={processor}").stdout == "1\n"

    hog = "import time; held = b'x' * 200_000_000; time.sleep(300)"
    cloche.python(hog, backend, "--memory=64M", "--record=record.json", status=137)
    assert cloche.record()["outcome"]["limit"] == "memory"


def test_the_filter_is_installed(cloche, backend):
    assert cloche.sh("touch f; chmod u+s f || unshare --user true || echo no", backend).stdout == "no\n"


@pytest.mark.parametrize(
    "option, status", [("--network=none", 1), ("--network=host", 0), ("--allow-port={}", 0)]
)
def test_the_network_is_what_was_granted(cloche, backend, option, status):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        script = f"import socket; link = socket.create_connection(('127.0.0.1', {port}))\n"
        script += "print('connected', flush=True); print(link.recv(5))"
        running = cloche.start("run", backend, option.format(port), "python3", "-c", script)
        if status:
            assert "ConnectionRefusedError" in running.wait(status).stderr
            return
        running.expect("connected")
        server.settimeout(DEADLINE)
        with server.accept()[0] as connection:
            connection.sendall(b"hello")
        assert running.wait().stdout == "connected\nb'hello'\n"


@pytest.mark.both_users
def test_a_privileged_port_opens_on_the_workers_loopback(cloche, backend):
    """Nothing connects to it, since the host's port is not the test's."""
    listeners = cloche.run(backend, "--allow-port=80", "cat", "/proc/net/tcp").stdout
    assert "0100007F:0050 00000000:0000 0A" in listeners


def test_a_device_can_be_granted(cloche, backend):
    if os.getuid() != 0 or os.statvfs(cloche.dir).f_flag & os.ST_NODEV:
        pytest.skip("no device can be made in the scratch folder")
    os.mknod(cloche.dir / "zeros", stat.S_IFCHR | 0o444, os.stat("/dev/zero").st_rdev)
    assert cloche.sh(f"head -c2 {cloche.dir}/zeros", backend, "--device=zeros").stdout == "\0\0"


def test_a_thousand_grants(cloche, backend):
    files = [cloche.write(f"many/{number}", "x") for number in range(1000)]
    result = cloche.sh(f"cat {cloche.dir}/many/*", backend, *(f"--read={file}" for file in files))
    assert result.stdout == "x" * 1000


def test_launches_start_together(cloche, backend):
    launches = [cloche.start("run", backend, "echo", number) for number in range(4)]
    assert [launch.wait().stdout for launch in launches] == ["0\n", "1\n", "2\n", "3\n"]


def test_a_session_has_its_descriptors(cloche, backend):
    worker = """
import json, os
for line in os.fdopen(3):
    answer = {"id": json.loads(line)["id"], "ok": True, "protocol": 1, "parent": os.getppid()}
    os.write(4, json.dumps(answer).encode() + b"\\n")
"""
    result = cloche("session", backend, "python3", "-c", worker, input='{"method": "ask"}\n')
    assert json.loads(result.stdout)["parent"] == 1


@pytest.mark.parametrize("profile", ["governed", "restricted"])
def test_the_locale_is_utf8(cloche, backend, profile):
    script = r"echo $LANG $LC_ALL; printf '\303\251' | wc -m"
    assert cloche.sh(script, backend, "--profile", profile).stdout == "C.UTF-8 C.UTF-8\n1\n"


@pytest.mark.parametrize("folder", ["/tmp", "/dev/shm", "$HOME", "/scratch"])
def test_every_directory_in_memory_counts_as_memory(cloche, backend, folder):
    script = f"head -c 100M /dev/zero > {folder}/file"
    cloche.sh(script, backend, "--tmpfs=/scratch", "--memory=64M", "--record=record.json", status=137)
    assert cloche.record()["outcome"]["limit"] == "memory"


def test_output_that_is_on_its_way_arrives(cloche, backend):
    script = "exec > >(sort -n | while read line; do sleep 0.1; echo $line; done); sleep 1000 & seq 3"
    assert cloche.run(backend, "--grace=1h", "bash", "-c", script).stdout == "1\n2\n3\n"
