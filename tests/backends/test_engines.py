"""What is particular to bubblewrap, Docker and Podman: their processes, their failures, their containers."""

import json
import os
import platform
import signal
import socket
import uuid
from pathlib import Path

import pytest

from support.images import Image, busybox
from support.landlock import VERSION_VARIABLE, kernel_version
from support.processes import descendants, wait_until

WAITING = ["sh", "-c", "echo ready; read line"]
INSPECTED = json.dumps([{"Id": "0" * 64, "Config": {"Env": ["MALLOC_TOP_PAD_=1"]}}])


def environment_of(running, program: str) -> dict[str, str]:
    """That of the launch's first process that runs `program`."""
    if os.getuid() != 0:
        pytest.skip("only root can list the children of a keeper")
    for pid in descendants(running.pid):
        if Path(f"/proc/{pid}/exe").resolve().name == program:
            entries = Path(f"/proc/{pid}/environ").read_text().split("\0")[:-1]
            return dict(entry.split("=", 1) for entry in entries)
    raise AssertionError(f"{program} does not run")


def fake(cloche, name: str, script: str) -> dict[str, str]:
    """The variables that put a script in an engine's place."""
    cloche.write(f"bin/{name}", f"#!/bin/sh\n{script}\n", mode=0o755)
    return {"PATH": f"{cloche.dir}/bin:/usr/bin:/bin"}


def test_bwrap_has_no_environment(cloche):
    running = cloche.start("run", "--backend=bwrap", "--env=NAME=value", *WAITING)
    running.expect("ready")
    assert environment_of(running, "bwrap") == {}


def test_bwrap_takes_more_grants_than_the_caller_has_descriptors(cloche):
    grants = [f"--read={cloche.write(f'many/{number}', 'x')}" for number in range(300)]
    command = [cloche.path, "run", "--backend=bwrap", *grants, "sh", "-c", f"cat {cloche.dir}/many/*"]
    assert cloche.host("prlimit", "--nofile=256", *command).stdout == "x" * 300


def test_the_client_keeps_the_callers_environment_less_secrets(cloche, engine):
    caller = {"KEPT": "as it was", "BOUND": "abc", "INSIDE": "(a long secret)", "OTHER_TOKEN": "not bound"}
    cloche.write("secret", "a long secret")
    options = ["--secret=BOUND", "--secret=FILED=file:secret", "--env=KEPT=changed", "--env=ADDED=1"]
    running = cloche.start("run", f"--backend={engine.name}", *options, *WAITING, env=caller)
    running.expect("ready")

    client = environment_of(running, engine.name)

    assert (client["KEPT"], client["TMPDIR"]) == ("as it was", str(cloche.tmp))
    assert not {"BOUND", "INSIDE", "OTHER_TOKEN", "FILED", "ADDED"} & set(client)
    running.wait(input="\n")


@pytest.mark.parametrize("command, status", [("plan", 0), ("run", 125)])
def test_the_client_has_no_secret_when_asked_for_an_image(cloche, command, status):
    script = f"env >> {cloche.dir}/seen; test $1 = image && echo '{INSPECTED}'"
    env = {**fake(cloche, "docker", script), "BOUND": "bound value", "A_TOKEN": "imported value"}
    options = ["--backend=docker", "--image=any", "--secret=BOUND", "--env=A_TOKEN"]
    options += ["--secret=RENAMED=env:SOURCE"]
    env["SOURCE"] = "renamed value"
    cloche(command, *options, "true", env={**env, "COPY": "(imported value)"}, status=status)
    assert " value" not in (cloche.dir / "seen").read_text()


@pytest.mark.parametrize("command", ["run", "session"])
def test_the_supervisor_gets_none_of_the_images_variables(cloche, command, sanitized):
    """`session` spawns its keeper, as the library does."""
    if sanitized:
        pytest.skip("the sanitizers' build refuses an engine's image")
    env = fake(cloche, "docker", f"echo \"$@\" > {cloche.dir}/seen; test $1 = image && echo '{INSPECTED}'")
    cloche(command, "--backend=docker", "--image=any", "true", env=env, status=125)
    assert "--env=MALLOC_TOP_PAD_=" in (cloche.dir / "seen").read_text().split()


def test_a_dynamic_supervisor_is_not_given_to_an_images_loader(cloche, sanitized):
    if not sanitized:
        pytest.skip("only the sanitizers' build is dynamic")
    env = fake(cloche, "docker", f"echo '{INSPECTED}'")
    assert "dynamically linked" in cloche.refused("run", "--backend=docker", "--image=any", "true", env=env)


def test_the_engine_keeps_no_value_and_no_output(cloche, engine):
    value = uuid.uuid4().hex
    running = cloche.start("run", f"--backend={engine.name}", f"--env=NAME={value}", *WAITING, value)
    running.expect("ready")
    [container] = engine.containers()
    description = engine("inspect", container)

    assert value not in description
    assert json.loads(description)[0]["HostConfig"]["LogConfig"]["Type"] == "none"
    running.wait(input="\n")
    assert engine.containers() == []


@pytest.mark.parametrize("moment", ["client", "worker"])
def test_no_container_outlives_its_caller(cloche, engine, moment):
    running = cloche.start("run", f"--backend={engine.name}", *WAITING)
    if moment == "worker":
        running.expect("ready")
    wait_until(lambda: descendants(running.pid)[1:], "the client runs")
    keeper = descendants(running.pid)[0]

    running.signal(signal.SIGKILL)

    wait_until(lambda: not descendants(keeper), "the client has ended")
    assert engine.containers() == []


@pytest.mark.parametrize("victim", [0, 1], ids=["keeper", "client"])
def test_no_container_outlives_a_killed_helper(cloche, engine, victim):
    running = cloche.start("run", f"--backend={engine.name}", "sh", "-c", "echo ready; sleep 300")
    running.expect("ready")

    os.kill(descendants(running.pid)[victim], signal.SIGKILL)
    running.signal(signal.SIGTERM)

    running.wait(None)
    wait_until(lambda: not engine.containers(), "the container has gone")


def test_a_client_killed_before_the_start_leaves_no_container(cloche, engine):
    engine.load("localhost/plain:1", Image(busybox()))
    real = f"env PATH={engine.env['PATH']} {engine.name}"
    script = f"""case "$*" in *--in-container) ;; *) exec {real} "$@" ;; esac
        while [ "$1" != run ]; do shift; done; shift
        {real} create "$@" > {cloche.dir}/made && kill -KILL $$"""
    options = [f"--backend={engine.name}", "--image=localhost/plain:1"]

    message = cloche.refused("run", *options, "true", env=fake(cloche, engine.name, script))

    assert "killed by signal 9" in message
    assert engine.containers() == []


@pytest.mark.as_root
@pytest.mark.xdist_group("docker")
def test_other_files_at_a_granted_path_are_refused(cloche, start_engine):
    cloche.env.update(start_engine("docker", cloche.user).env)
    cloche.write("data/hidden")
    script = (
        f"mount -t tmpfs none data && {cloche.path} run --backend=docker --read=data ls {cloche.dir}/data"
    )
    result = cloche.host("unshare", "--mount", "sh", "-c", script, status=125)
    assert result.stdout == ""
    assert f"cannot show {cloche.dir}/data: the engine finds something else there" in result.stderr


@pytest.mark.xdist_group("docker")
def test_a_caller_without_a_mapped_id_gets_no_worker_that_is_root(cloche, start_engine):
    """It takes itself and the daemon's root alike for nobody."""
    cloche.env.update(start_engine("docker", cloche.user).env)
    result = cloche.host(
        "unshare", "--user", cloche.path, "run", "--backend=docker", "echo", "ran", status=125
    )
    assert "outside the caller's user namespace" in result.stderr


def test_a_stranger_at_the_socket_gets_nothing(cloche, engine):
    """The fake client holds the real one back until the stranger has called."""
    go = cloche.dir / "go"
    cloche.host("mkfifo", go)
    script = f'case "$*" in *--in-container) [ -e {go}.name ] || {{ echo "$*" > {go}.name; cat {go}; }} esac'
    env = fake(cloche, engine.name, f'{script}\nPATH={engine.env["PATH"]} exec {engine.name} "$@"')
    running = cloche.start("run", f"--backend={engine.name}", "echo", "ran", env=env)
    words = wait_until(
        lambda: go.with_suffix(".name").exists() and go.with_suffix(".name").read_text(), "it runs"
    )

    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as stranger:
        stranger.connect("\0" + words.split("--name ")[1].split()[0])
        stranger.sendall(b"0" * 32 + b"\0")
        assert stranger.recv(100) == b""
    go.write_text("")
    assert running.wait().stdout == "ran\n"


@pytest.mark.parametrize("name", ["bwrap", "docker", "podman"])
def test_a_missing_engine_is_refused(cloche, name):
    message = cloche.refused("run", f"--backend={name}", "/bin/true", env={"PATH": str(cloche.dir)})
    assert f"cannot run {name}: not found in PATH; install it" in message


@pytest.mark.parametrize("name", ["bwrap", "docker", "podman"])
def test_an_engines_failure_is_not_the_workers(cloche, name):
    env = fake(
        cloche, name, "echo a warning; printf 'the \\033cause.\\n' >&2; echo \"See 'x --help'.\"; exit 1"
    )
    message = cloche.refused("run", f"--backend={name}", "--record=record.json", "true", env=env)
    assert f"cloche: {name} failed: the \\x1bcause; " in message
    assert cloche.record()["outcome"]["reason"] == "launch_failed"


@pytest.mark.both_users
def test_podman_gets_no_limit_on_processes_that_runc_takes_for_one(cloche):
    env = fake(cloche, "podman", f'echo "$@" >> {cloche.dir}/arguments; exit 1')
    cloche.refused("run", "--backend=podman", "true", env=env)
    limits = [word for word in (cloche.dir / "arguments").read_text().split() if "pids-limit" in word]
    assert limits == ["--pids-limit=4194304"] or (limits == [] and not cloche.user.is_root)


@pytest.mark.needs("docker")
def test_a_daemon_that_is_down(cloche):
    env = {"DOCKER_HOST": f"unix://{cloche.dir}/socket"}
    assert "Is the docker daemon running?" in cloche.refused("run", "--backend=docker", "true", env=env)


@pytest.mark.parametrize(
    "name, variable",
    [("docker", "DOCKER_HOST"), ("podman", "CONTAINER_HOST"), ("podman", "CONTAINER_CONNECTION")],
)
@pytest.mark.parametrize("scheme", ["tcp", "ssh"])
def test_a_remote_engine_is_refused_without_starting_its_client(cloche, name, variable, scheme):
    env = {**fake(cloche, name, f"touch {cloche.dir}/called"), variable: f"{scheme}://127.0.0.1:9"}
    assert f"{variable} may name an engine on another machine" in cloche.refused(
        "run", f"--backend={name}", "true", env=env
    )
    assert not (cloche.dir / "called").exists()


@pytest.mark.parametrize("chosen_by", ["variable", "settings"])
@pytest.mark.needs("docker")
def test_a_remote_context_is_refused_without_contact(cloche, chosen_by):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"host=tcp://127.0.0.1:{server.getsockname()[1]}"
        cloche.env["DOCKER_HOST"] = f"unix://{cloche.dir}/socket"
        cloche.host("docker", "context", "create", "far", "--docker", address)
        del cloche.env["DOCKER_HOST"]
        if chosen_by == "variable":
            cloche.env["DOCKER_CONTEXT"] = "far"
        else:
            cloche.write(cloche.home / ".docker/config.json", '{"currentContext": "far"}')

        assert "another machine" in cloche.refused("run", "--backend=docker", "true")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


# Lets a clone create a user namespace, unless it has all of the flags given.
RESTRICTED = """
import ctypes, os, struct, sys
flags = int(sys.argv[1]) | 0x10000000
steps = [(0x20, 0, 0, 0), (0x15, 0, 4, int(sys.argv[2])), (0x20, 0, 0, 16), (0x54, 0, 0, flags),
         (0x15, 0, 1, flags), (6, 0, 0, 0x50001), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == 0
assert libc.prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execv(sys.argv[3], sys.argv[3:])
"""
CLONE = {"x86_64": 56, "aarch64": 220}[platform.machine()]
# Cloche asks for one, and bubblewrap does not.
CLONE_PIDFD = 0x1000


def restricted(cloche, flags, *arguments, **options):
    return cloche.host("python3", "-c", RESTRICTED, flags, CLONE, cloche.path, "run", *arguments, **options)


def test_auto_turns_to_bwrap_where_only_that_may_create_namespaces(cloche):
    assert restricted(cloche, CLONE_PIDFD, "--record=record.json", "echo", "ran").stdout == "ran\n"
    assert {"name": "backend", "mechanism": "bwrap"} in cloche.record()["controls"]
    assert "namespaces" in restricted(cloche, CLONE_PIDFD, "--backend=native", "true", status=125).stderr


def test_auto_turns_to_landlock_where_nobody_may(cloche):
    if kernel_version() < 2:
        pytest.skip("this kernel has no Landlock")
    result = restricted(cloche, 0, "echo", "ran")
    assert result.stdout == "ran\n" and result.stderr.count("uses Landlock") == 1


def test_auto_runs_nothing_without_that_too(cloche):
    result = restricted(cloche, 0, "echo", "ran", status=125, env={VERSION_VARIABLE: "0"})
    assert result.stdout == ""
    assert "cannot create the sandbox's namespaces" in result.stderr
