"""`cloche explain` on the network and on system calls. No name here is looked up outside the sandbox."""

import platform
import socket

import pytest

from support.explanations import explain, follow

QUESTION = r"b'\0\1\1\0\0\1\0\0\0\0\0\0\4musl\7example\0\0\1\0\1'"


def connecting(host, port):
    return ["python3", "-c", f"import socket; socket.create_connection(({host!r}, {port}))"]


@pytest.mark.parametrize("profile", ["governed", "strict"])
def test_a_name_without_a_network(cloche, profile):
    explanation = explain(cloche, "--profile", profile, *connecting("registry.example", 443), status=1)
    assert explanation.lines == ["host registry.example; add --allow-host registry.example"]
    assert explanation.launch == {"allow_host": ["registry.example"]}
    assert "Temporary failure in name resolution" in explanation.stderr


def test_a_resolver_that_does_not_connect(cloche):
    script = f"import socket; socket.socket(type=socket.SOCK_DGRAM).sendto({QUESTION}, ('127.0.0.1', 53))"
    assert explain(cloche, "python3", "-c", script).launch == {"allow_host": ["musl.example"]}


@pytest.mark.parametrize(
    ("host", "port", "grant"),
    [("other.example", 443, "other.example"), ("allowed.example", 22, "allowed.example:22")],
)
def test_what_the_relay_refused(cloche, host, port, grant):
    explanation = explain(cloche, "--allow-host=allowed.example", *connecting(host, port), status=1)
    assert explanation.launch == {"allow_host": [grant]}


@pytest.mark.parametrize(
    ("address", "grant"), [("192.0.2.7", "192.0.2.7:5432"), ("2001:db8::7", "[2001:db8::7]:5432")]
)
def test_an_address(cloche, address, grant):
    assert explain(cloche, *connecting(address, 5432), status=1).launch == {"allow_host": [grant]}


def test_a_metadata_service_is_a_credential(cloche):
    explanation = explain(cloche, *connecting("metadata.example", 80), status=1)
    assert explanation.launch == {} and explanation.lines[0].startswith("credential metadata.example")


def test_a_secret_in_a_name_is_redacted(cloche):
    command = ["--secret=KEY", "sh", "-c", "getent hosts $KEY.example"]
    explanation = explain(cloche, *command, env={"KEY": "Tq7Zr2Lm9Xw4Vb8N"}, status=2)
    assert "tq7zr2lm9xw4vb8n" not in explanation.stderr.lower()
    assert explanation.launch == {"env": {"KEY": "{secret}"}} and explanation.lines[0].startswith(
        "host [REDACTED].example"
    )


def test_a_port_of_the_hosts_loopback(cloche):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        command = connecting("127.0.0.1", port)
        explanation = explain(cloche, *command, status=1)
        assert explanation.lines == [f"host localhost:{port}; add --allow-port {port}"]
        follow(cloche, explanation, *command)
        assert explain(cloche, "--allow-port", port, *command, status=0).lines == []
        own = f"import socket; s = socket.create_server(('127.0.0.1', {port})); {command[-1]}"
        assert explain(cloche, "python3", "-c", own, status=0).lines == []
    assert explain(cloche, *command, status=1).lines == []


def test_refused_calls_stay_refused_and_are_named(cloche):
    explanation = explain(
        cloche, "sh", "-c", "touch f; chmod u+s f || unshare --user true || exit 7", status=7
    )
    assert explanation.launch == {}
    assert [line.split()[:2] for line in explanation.lines] == [["call", "fchmodat"], ["call", "unshare"]]


def test_a_call_that_an_option_allows(cloche):
    number = {"x86_64": 298, "aarch64": 241}[platform.machine()]
    command = ["python3", "-c", f"import ctypes; ctypes.CDLL(None).syscall({number}, 0, 0, -1, -1, 0)"]
    assert explain(cloche, *command).lines == ["call perf_event_open; add --allow-perf"]
    assert explain(cloche, "--allow-perf", *command).lines == []
