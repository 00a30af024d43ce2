"""Only the owner reaches a sandbox, and no worker does."""

import pytest

from support.cloche import Cloche
from support.gate import start_held
from support.stage import ORDINARY, scratch_folder


def attempt(cloche, runtime):
    """A script that uses the sandbox if it can."""
    return f"XDG_RUNTIME_DIR={runtime} {cloche.path} exec dev echo reached"


@pytest.mark.both_users
@pytest.mark.parametrize("grant", ["runtime", "parent"])
@pytest.mark.parametrize("starts_first", [False, True])
def test_no_grant_shows_the_socket(cloche, sandboxes, grant, starts_first):
    granted = sandboxes.runtime if grant == "runtime" else sandboxes.runtime.parent
    script = f"echo ready; read go; find {granted} -type s; {attempt(cloche, sandboxes.runtime)}"
    if not starts_first:
        sandboxes.start()
    options = [f"--write={granted}", f"--read={cloche.build}", "--network=host"]
    worker = cloche.start("run", *options, "sh", "-c", script)
    worker.expect("ready")
    if starts_first:
        sandboxes.start()
    assert worker.wait(status=125, input="\n").stdout == "ready\n"
    assert sandboxes.listed()["dev"]["commands"] == 0


@pytest.mark.both_users
def test_a_worker_that_sees_the_socket_is_turned_away(cloche, sandboxes):
    """Its launch has another runtime folder, and so does not know to hide this one."""
    sandboxes.start()
    script = f"""import socket
channel = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
channel.connect("{sandboxes.folder}/dev")
print(b"user" in channel.recv(4096), channel.recv(1))"""
    options = [f"--write={sandboxes.runtime}", f"--read={cloche.build}"]
    elsewhere = {"env": {"XDG_RUNTIME_DIR": cloche.mkdir("elsewhere")}}
    assert cloche.python(script, *options, **elsewhere).stdout == "True b''\n"
    cloche.sh(attempt(cloche, sandboxes.runtime), *options, status=125, **elsewhere)
    assert sandboxes.listed()["dev"]["commands"] == 0


def test_nothing_is_sent_to_a_socket_that_a_worker_has_made(cloche, sandboxes):
    cloche.mkdir(sandboxes.folder.parent, 0o700)
    cloche.mkdir(sandboxes.folder, 0o700)
    script = f"""import socket
server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
server.bind("{sandboxes.folder}/dev"); server.listen(); print("ready", flush=True)
print(server.accept()[0].recv(4096))"""
    elsewhere = {"env": {"XDG_RUNTIME_DIR": cloche.mkdir("elsewhere")}}
    worker = cloche.start("run", f"--write={sandboxes.runtime}", "python3", "-c", script, **elsewhere)
    worker.expect("ready")
    assert "from no worker" in cloche("exec", "dev", "true", status=125).stderr
    assert worker.wait().stdout == "ready\nb''\n"


def test_another_user_namespace_is_refused(cloche, sandboxes):
    sandboxes.start()
    result = cloche.host("unshare", "--map-current-user", cloche.path, "exec", "dev", "true", status=125)
    assert "namespaces" in result.stderr


@pytest.mark.as_root
def test_another_user_is_refused_whatever_the_modes(cloche, sandboxes, build):
    sandboxes.start()
    for path in sandboxes.runtime.parent, sandboxes.runtime, sandboxes.folder.parent, sandboxes.folder:
        path.chmod(0o755)
    (sandboxes.folder / "dev").chmod(0o666)
    script = f"""import socket
channel = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
channel.connect("{sandboxes.folder}/dev")
print(b"only the user" in channel.recv(4096))"""
    with scratch_folder(ORDINARY) as scratch:
        result = Cloche(build, ORDINARY, scratch).host("python3", "-c", script, status=None)
    sandboxes.folder.parent.chmod(0o700)
    assert result.stdout == "True\n"


@pytest.mark.parametrize("grant", ["-C.", "--write=."])
def test_a_commands_link_leads_no_later_commands_file_astray(cloche, sandboxes, grant):
    outside = cloche.write(cloche.dir.parent / "outside/values", "API_TOKEN=made-up-value").parent
    cloche.write("masked", "API_TOKEN=made-up-value")
    sandboxes.start(grant, "--mask=masked")
    sandboxes.sh(f"cd {cloche.dir}; ln -s {outside} out; ln -s masked link")
    for option in "--env-file=out/values", "--record=out/record", "--env-file=link":
        assert "if you mean its target" in cloche.refused("exec", "dev", option, "true")
    sandboxes.exec(f"--env-file={outside}/values", f"--record={outside}/record", "true")


def test_a_link_that_is_swapped_under_a_command_is_refused(cloche, sandboxes):
    sandboxes.start("--workspace=.")
    (cloche.dir / "link").symlink_to(cloche.write(cloche.dir.parent / "outside", "API_TOKEN=made-up-value"))
    running, gate = start_held(cloche, "exec", "dev", "--env-file=link")
    with gate:
        (cloche.dir / "link").unlink()
    assert "no longer leads" in running.wait(125).stderr
