"""The landlock back end in a real container with Docker's default profile.

The image has this machine's /usr and a small /etc of its own. Tests that pytest runs in there as root try
Cloche as root and as an ordinary user.
"""

import json
import re
import subprocess
from pathlib import Path

import pytest

from support import REPOSITORY, engines
from support.images import directory, file, symlink, tar
from support.landlock import CONTAINED_VARIABLE, VERSION_VARIABLE
from support.stage import BUILD

pytestmark = pytest.mark.xdist_group("docker")

IMAGE = [
    *(symlink(name, f"usr/{name}") for name in ("bin", "sbin", "lib", "lib64")),
    directory("tmp", 0o1777),
    directory("etc"),
    file("etc/passwd", "root:x:0:0::/root:/bin/sh\n"),
    file("etc/group", "root:x:0:\n"),
    file("etc/shadow", "the test's own\n", 0o640),
    directory("etc/closed", 0o700),
    file("etc/closed/key", "the test's own\n"),
]
SHARED = ["/usr", "/etc/alternatives", "/etc/ld.so.cache", "/etc/ssl/certs", "/etc/ssl/openssl.cnf"]


@pytest.fixture(scope="module")
def docker(sanitized):
    if sanitized:
        pytest.skip("the sanitizers cannot stop a process's threads in a container")
    if reason := engines.missing("docker"):
        pytest.skip(reason)
    with engines.docker() as engine:
        engine("import", "-", "job", input=tar(IMAGE))
        yield engine


@pytest.fixture
def container(docker, cloche):
    """Runs a script in the test's folder, which belongs to the test's user, as in a CI job."""

    def run(script, *options, user=None, seconds=120):
        shown = [*SHARED, REPOSITORY, BUILD, cloche.build]
        command = ["docker", "run", "--rm", "--network=none", f"--volume={cloche.dir}:{cloche.dir}"]
        command += [f"--volume={path}:{path}:ro" for path in shown]
        command += [f"--user={user or f'{cloche.user.uid}:{cloche.user.gid}'}", f"--workdir={cloche.dir}"]
        command += [f"--env=PATH={cloche.build}:/usr/bin", *options, "job", "sh", "-ec", script]
        ran = subprocess.run(command, env=docker.env, capture_output=True, text=True, timeout=seconds)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran

    return run


@pytest.mark.both_users
def test_auto_takes_it_with_one_notice(cloche, container):
    ran = container("! unshare --user true 2>/dev/null; cloche run -C . --record record.json echo ran")
    assert ran.stdout == "ran\n" and len(ran.stderr.splitlines()) == 1 and "Landlock" in ran.stderr
    assert {"name": "backend", "mechanism": "landlock"} in cloche.record()["controls"]
    cloche.write("jobs", "".join(json.dumps({"name": name, "program": "true"}) + "\n" for name in "abc"))
    assert (
        container("cloche batch jobs --out out 2>&1; find out -type f | xargs cat").stdout.count("Landlock")
        == 1
    )
    assert container("cloche run --backend landlock true").stderr == ""
    assert "needs a mount" in container("! cloche run --tmpfs /scratch true").stderr


@pytest.mark.both_users
def test_doctor_says_once_what_works(container):
    checks = json.loads(container("cloche doctor --json").stdout)["checks"]
    status = {check["name"]: check["status"] for check in checks}
    assert [status[name] for name in ("launch", "cancel", "landlock", "terminal", "relay")] == ["ok"] * 5
    assert sum("namespace" in check["detail"] for check in checks if check["status"] != "ok") <= 1
    assert "bwrap" not in status and "no private /tmp" in json.dumps(checks)


def test_root_gets_a_users_checkout_and_none_of_its_own_files(cloche, container):
    cloche.write("private", "shown\n", 0o600)
    worker = "cat private; touch new; cat /etc/shadow /etc/closed/key; touch /etc/new /etc/passwd"
    script = f"cloche run -C . sh -c '{worker}' || echo refused; cat /etc/shadow; ! test -e /etc/new"
    ran = container(script, user="0")
    assert ran.stdout == "shown\nrefused\nthe test's own\n" and (cloche.dir / "new").exists()


QUEUES = """
import ctypes, errno, os, resource
libc = ctypes.CDLL(None, use_errno=True)
def refusal(result):
    return ctypes.get_errno() if result < 0 else 0
assert refusal(libc.mq_open(b"/hosts", os.O_RDWR)) == refusal(libc.mq_unlink(b"/hosts")) == errno.ENOENT
assert refusal(libc.open(b"/dev/mqueue/hosts", os.O_RDONLY)) == errno.ENOENT
own = libc.mq_open(b"/hosts", os.O_RDONLY | os.O_CREAT | os.O_EXCL, 0o600, (ctypes.c_long * 8)(0, 2, 16))
if not os.fork():
    os._exit(libc.mq_send(libc.mq_open(b"/hosts", os.O_WRONLY), b"own", 3, 0))
text = ctypes.create_string_buffer(16)
assert os.wait()[1] == 0 and libc.mq_receive(own, text, 16, None) == 3
assert libc.mq_open(b"/brief", os.O_CREAT, 0o600, None) >= 0 and libc.mq_unlink(b"/brief") == 0
assert refusal(libc.mq_open(b"/brief", os.O_RDONLY)) == errno.ENOENT
resource.setrlimit(resource.RLIMIT_MSGQUEUE, (0, 0))
assert refusal(libc.mq_open(b"/more", os.O_CREAT, 0o600, None)) == errno.EMFILE
print(text.value.decode())
"""


@pytest.mark.both_users
def test_message_queues_are_the_sandboxs_own(cloche, container):
    """The container has /dev/mqueue, and queues that are not this machine's."""
    cloche.write("queues.py", QUEUES)
    script = "touch /dev/mqueue/hosts; cloche run -C . python3 queues.py; cd /dev/mqueue; ls; cut -c-7 hosts"
    assert container(script).stdout == "own\nhosts\nQSIZE:0\n"


def run_tests(container, *arguments, version=None):
    options = [f"--env=CLOCHE_BUILD={BUILD}", f"--workdir={REPOSITORY}", "--env=PYTHONDONTWRITEBYTECODE=1"]
    options += [f"--env={CONTAINED_VARIABLE}=1"]
    options += [f"--env={VERSION_VARIABLE}={version}"] if version else []
    command = "python3 -m pytest -p no:cacheprovider -m 'not outside_ci' --ignore-glob='*in_docker.py'"
    # The shell stays process 1, and reaps orphans.
    ran = container(f"{command} {' '.join(arguments)}; exit", *options, user="0", seconds=1800)
    assert " passed" in ran.stdout


def test_the_promises_hold(container):
    run_tests(container, "tests/landlock/contained/test_contained_promises.py", version=2)


@pytest.mark.outside_ci
@pytest.mark.parametrize("version", [None, 2, 4, 6])
def test_all_holds_at_each_version(container, version):
    run_tests(container, "tests/landlock", version=version)


def write_project(cloche):
    """One that make, pytest, npm and cargo can each test, with nothing to download."""
    scripts = {"test": "node -e 'console.log(require(\"part\"))'"}
    package = {"name": "project", "scripts": scripts, "dependencies": {"part": "file:part-1.0.0.tgz"}}
    for name, content in {
        ".env": "TOKEN=hidden\n",
        "Makefile": "test: main\n\t./main\n",
        "main.c": '#include <stdio.h>\nint main(void) { puts("make works"); }\n',
        "test_it.py": "def test_it(tmp_path, capfd):\n    (tmp_path / 'file').touch()\n",
        "package.json": json.dumps(package),
        "part/package.json": json.dumps({"name": "part", "version": "1.0.0"}),
        "part/index.js": "module.exports = 'npm works'",
        "Cargo.toml": '[package]\nname = "project"\nversion = "0.1.0"\n',
        "src/lib.rs": "#[test]\nfn it() { assert_eq!(1 + 1, 2); }\n",
    }.items():
        cloche.write(name, content)
    cloche.host(
        "sh", "-ec", "git init -q; npm pack --offline ./part; npm install --offline --package-lock-only"
    )


@pytest.mark.both_users
@pytest.mark.needs("npm", "cargo")
def test_real_tools_and_the_manuals_recipes(cloche, container):
    write_project(cloche)
    recipes = re.findall(r"^ +- (?:run: )?(cloche .*)$", (REPOSITORY / "docs/ci.md").read_text(), re.M)
    assert len(recipes) == 3
    others = [f"cloche run -C . -- {tool}" for tool in ("python3 -m pytest", "cargo test --offline")]
    # The container has no network, so npm's look at its registry for advisories goes nowhere.
    output = container("\n".join(recipes + others), "--env=TOKEN=a-long-sample-token").stdout
    assert all(text in output for text in ("make works", "npm works", "1 passed in", "ok. 1 passed"))
    assert Path(cloche.dir / "node_modules/part/index.js").exists()
