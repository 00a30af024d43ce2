"""git over ssh to an allowed host, and --ssh-agent."""

from types import SimpleNamespace

import pytest
from support.standins import AS_KNOWN_USER, serving

pytestmark = pytest.mark.needs("ssh-agent")

# Runs the commands of whoever has the key.
SERVER = """
import asyncio, asyncssh
async def run(session):
    command = await asyncio.create_subprocess_shell(session.command, stdin=-1, stdout=-1)
    await session.redirect(stdin=command.stdin, stdout=command.stdout)
    status = await command.wait()
    await session.stdout.drain()
    session.exit(status)
async def main():
    server = await asyncssh.listen("127.0.0.1", 0, server_host_keys="host", process_factory=run,
                                   authorized_client_keys="../home/.ssh/id_ed25519.pub", encoding=None)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.wait_closed()
asyncio.run(main())
"""


@pytest.fixture
def agent(cloche):
    """The caller's, with the key in ~/.ssh."""
    key = cloche.mkdir(cloche.home / ".ssh", 0o700) / "id_ed25519"
    cloche.env["SSH_AUTH_SOCK"] = str(cloche.home / "agent")
    cloche.start_host("ssh-agent", "-D", "-a", cloche.env["SSH_AUTH_SOCK"]).expect("Agent pid")
    cloche.host(*AS_KNOWN_USER, "ssh-keygen", "-q", "-ted25519", "-N", "", "-C", "lent", "-f", key)
    cloche.host("ssh-add", key)


@pytest.mark.both_users
def test_git_clones_over_ssh_with_the_callers_agent_and_known_hosts(cloche, agent):
    script = """ssh-keygen -q -ted25519 -N '' -f host
        echo git.example.org $(cat host.pub) >~/.ssh/known_hosts
        git init -q r; git -C r -c user.name=a -c user.email=a@example.org commit -q --allow-empty -m first"""
    cloche.host(*AS_KNOWN_USER, "sh", "-ec", script)
    server = cloche.start_host("python3", "-Wignore", "-c", SERVER)
    server.expect("\n")
    with serving(behind=SimpleNamespace(server_address=("127.0.0.1", int(server.stdout)))) as parent:
        cloche.env["https_proxy"] = parent.url
        script = """git clone -q git@git.example.org:r && git -C r log --format=%s &&
            ls $(getent passwd $(id -u) | cut -d: -f6)/.ssh"""
        assert (
            cloche.sh(script, "--allow-host=git.example.org:22", "--ssh-agent").stdout
            == "first\nknown_hosts\n"
        )
        assert (
            "verification failed" in cloche.sh(script, "--allow-host=git.example.org:22", status=128).stderr
        )
        refused = cloche.sh(script, "--allow-host=git.example.org", "--ssh-agent", status=128)
        assert "allow it with --allow-host git.example.org:22" in refused.stderr


@pytest.mark.both_users
@pytest.mark.parametrize("sandbox", ["--profile=strict", "--backend=bwrap"])
def test_a_worker_can_list_and_sign_but_not_change_the_agent(cloche, agent, sandbox):
    script = f"""ssh-add -L >key.pub && ssh-add -T key.pub && ! ssh-add -D && ssh-add -l &&
        ! ls {cloche.home}/.ssh/id*"""
    result = cloche.sh(script, sandbox, "--ssh-agent", "--record", "record.json")
    assert "lent" in result.stdout and "can only list its keys and sign" in result.stderr
    assert "lent" in cloche.host("ssh-add", "-l").stdout
    assert cloche.record()["network"]["used"] == [{"kind": "agent", "name": "ssh", "count": 4}]


@pytest.mark.parametrize("path", [None, "/nowhere"])
def test_a_missing_agent_is_refused(cloche, path):
    assert "finds no agent" in cloche.refused("run", "--ssh-agent", "true", env={"SSH_AUTH_SOCK": path})
