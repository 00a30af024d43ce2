"""The grants of `cloche start`."""

import re
from contextlib import closing
from pathlib import Path

import pytest
from support.named import Sandboxes
from support.processes import scan_proc, wait_until
from support.standins import SECRET, free_port, serving

# Each round is a look-up, a refusal, a request through the relay and a tunnel.
ROUNDS = """
import http.client, socket, ssl, sys
context = ssl.create_default_context(cafile="/dev/cloche/authority.pem")
for number in range(150):
    socket.gethostbyname("a.test")
    assert socket.socket().connect_ex(("a.test", 1))
    for each in (http.client.HTTPSConnection("api.example.org", context=context),
                 http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))):
        each.request("HEAD", "/")
        each.getresponse()
        each.close()
"""


@pytest.fixture
def sandboxes(cloche):
    with closing(Sandboxes(cloche)) as started:
        yield started


@pytest.mark.parametrize("backend", ["--backend=native", "--backend=bwrap"])
def test_each_command_has_them(cloche, sandboxes, secure_origin, parent, backend):
    port = free_port()
    grants = "--allow-host=registry.example.org", "--inject=KEY@api.example.org", "--secret=KEY"
    sandboxes.start(backend, *grants, "-p", f"{port}:8000", env={"KEY": SECRET})
    sandboxes.sh("""curl -sf --noproxy '*' -H "Authorization: $KEY" https://api.example.org""")
    sandboxes.sh("curl -sfk --noproxy '*' https://registry.example.org")
    assert [headers["Authorization"] for headers in secure_origin.headers] == [SECRET, None]
    assert "--allow-host other.test" in sandboxes.sh("getent ahosts other.test", status=2).stderr
    sandboxes.exec("--detach", "python3", "-um", "http.server", "8000")
    sandboxes.await_log("Serving")
    cloche.host("curl", "-sf", "--noproxy", "*", f"localhost:{port}")
    cloche("stop", "dev")
    cloche.host("curl", "-sf", "--noproxy", "*", f"localhost:{port}", status=7)


@pytest.mark.needs("ssh-agent")
def test_the_agent_is_lent(cloche, sandboxes):
    path = cloche.home / "agent"
    cloche.start_host("ssh-agent", "-D", "-a", path).expect("Agent pid")
    sandboxes.start("--ssh-agent", env={"SSH_AUTH_SOCK": str(path)})
    assert "no identities" in sandboxes.exec("ssh-add", "-l", status=1).stdout


@pytest.mark.slow
def test_the_helper_does_not_grow_and_then_sleeps(cloche, sandboxes, parent, sanitized):
    def read(name):
        return int(re.findall(rf"\n{name}:\s*(\d+)", Path(f"/proc/{helper}/status").read_text())[0])

    with serving("127.0.0.1") as local:
        grants = (
            "--allow-host=*.test",
            "--inject=KEY@api.example.org",
            "--secret=KEY",
            "--allow-port",
            local.port,
        )
        sandboxes.start(*grants, env={"KEY": SECRET})
        (helper,) = set(sandboxes.processes()) & set(scan_proc("cmdline", "cloche-relay"))
        sizes = []
        for _ in range(4):
            sandboxes.exec("python3", "-c", ROUNDS, local.port, seconds=60)
            sizes.append(read("RssAnon"))
    assert sanitized or sizes[-1] - sizes[1] < 64

    def is_still():
        before = read("voluntary_ctxt_switches"), read("nonvoluntary_ctxt_switches")
        sandboxes.exec("sleep", "1")
        return (read("voluntary_ctxt_switches"), read("nonvoluntary_ctxt_switches")) == before

    wait_until(is_still, "the helper has not run for a second")
