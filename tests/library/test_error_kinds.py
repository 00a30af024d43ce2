"""Each way to fail gives the kind that a caller would branch on."""

import signal

import pytest

from support.protocol import worker

PROGRAM = "tests/c/launch/through-library"


def kind_in(result):
    return result.stderr.rpartition("[")[2].rstrip("]\n")


@pytest.mark.parametrize(
    "arguments, status, kind",
    [
        ("--timeout=soon true", 125, "refused"),
        ("--read=absent true", 125, "refused"),
        ("--spec=absent true", 125, "refused"),
        ("--secret=UNSET true", 125, "refused"),
        ("--tool=absent true", 125, "refused"),
        ("--image=absent true", 125, "refused"),
        ("absent", 127, "not found"),
        ("./orphan", 127, "not found"),
        ("./text", 126, "not executable"),
        ("./marked", 126, "not executable"),
    ],
)
def test_a_launch(cloche, arguments, status, kind):
    cloche.write("orphan", "#!/absent\n", 0o755)
    cloche.write("text")
    cloche.write("marked", "\ufeff#!/bin/sh\n", 0o755)
    assert kind_in(cloche.host(cloche.build / PROGRAM, "run", *arguments.split(), status=status)) == kind


def test_a_host_without_user_namespaces(cloche):
    setup = 'echo 0 > /proc/sys/user/max_user_namespaces; exec "$@"'
    host = ["unshare", "--map-root-user", "sh", "-ec", setup, "sh", cloche.build / PROGRAM]
    assert kind_in(cloche.host(*host, "run", "--backend=native", "true", status=125)) == "unsupported"


def test_an_engine_that_is_missing_or_broken(cloche):
    command = cloche.build / PROGRAM, "run", "--backend=bwrap", "/bin/true"
    env = {"PATH": cloche.dir}
    assert kind_in(cloche.host(*command, env=env, status=125)) == "unsupported"
    cloche.write("bwrap", "#!/bin/sh\nexit 1\n", 0o755)
    assert kind_in(cloche.host(*command, env=env, status=125)) == "system"


def test_output_that_cannot_be_written(cloche):
    with open("/dev/full", "wb") as full:
        result = cloche.host(cloche.build / PROGRAM, "run", "echo", stdout=full, status=125)
    assert kind_in(result) == "system"


def test_a_killed_supervisor(cloche):
    result = cloche.host(
        cloche.build / PROGRAM, "run", "--profile=trusted", "sh", "-c", "kill -KILL $PPID", status=125
    )
    assert kind_in(result) == "system"


@pytest.mark.parametrize(
    "options, handlers, status, kind",
    [
        ([], {"ask": "send('no JSON\\n')"}, 125, "protocol"),
        ([], {"hello": "reply(protocol=2)"}, 125, "protocol"),
        ([], {"hello": "reply(ok=False, error={'code': 'a', 'message': 'b'})"}, 125, "worker"),
        ([], {"ask": "exit(127)"}, 127, "worker"),
        (["--request-timeout=200ms"], {"ask": "hang()"}, 124, "timeout"),
        (["--timeout=200ms"], {"ask": "hang()"}, 124, "timeout"),
    ],
)
def test_a_session(cloche, options, handlers, status, kind):
    command = cloche.build / PROGRAM, "session", *options, "python3", "-Sc", worker(**handlers)
    assert kind_in(cloche.host(*command, input='{"method": "ask"}\n', status=status)) == kind


def test_a_cancelled_session(cloche):
    running = cloche.start_host(cloche.build / PROGRAM, "session", "python3", "-Sc", worker(ask="hang()"))
    running.send('{"method": "ask"}\n')
    running.expect("hanging", "stderr")
    running.signal(signal.SIGTERM)
    assert kind_in(running.wait(143)) == "cancelled"
