"""--image on each back end: Docker and Podman take their own, the others the store's."""

import json
import os
import shutil

import pytest

from support.images import Image, busybox, directory, script, symlink, tar
from support.standins import SECRET, serving

NAME = "localhost/tools:1"
TOOLS = Image(
    [
        *busybox(),
        directory("opt"),
        directory("opt/bin"),
        script("opt/bin/greet", 'echo "$GREETING" "$@"'),
        directory("usr/share"),
        symlink("share", "usr/share"),
    ],
    env=["PATH=/opt/bin:/bin", "GREETING=hello", "SHADOWED=image", "TZ=Asia/Tokyo"],
)


@pytest.fixture
def on_image(cloche, backend, start_engine) -> list[str]:
    """The options that run a worker on TOOLS."""
    name = backend.removeprefix("--backend=")
    if name in ("docker", "podman"):
        start_engine(name, cloche.user).load(NAME, TOOLS)
    else:
        cloche("image", "load", cloche.write(cloche.home / "tools.tar", tar(TOOLS.docker_layout(NAME))))
    return [backend, f"--image={NAME}"]


@pytest.mark.both_users
def test_the_worker_runs_on_the_image(cloche, on_image):
    cloche.write("data/file", "granted\n")
    commands = """
        greet "$SHADOWED" "$TZ"; cat /share/data/file; readlink /share
        test -e /usr/bin/python3 || echo apart
        touch /opt/new 2>/dev/null || echo read-only
        touch made
    """
    options = ["-C", ".", "-v", "data:/share/data:ro", "--env=SHADOWED=launch"]

    lines = cloche.sh(commands, *on_image, *options).stdout.splitlines()

    assert lines == ["hello launch UTC", "granted", "usr/share", "apart", "read-only"]
    assert (cloche.dir / "made").stat().st_uid == cloche.user.uid


def test_the_program_is_looked_up_in_the_image(cloche, on_image):
    wrapper = cloche.write("wrapper", '#!/bin/sh\necho "$1"\nexec "$@"\n', mode=0o755)
    assert cloche.run(*on_image, "--exec-wrapper", wrapper, "greet").stdout == "/opt/bin/greet\nhello\n"
    assert "python3: not found" in cloche.refused("run", *on_image, "python3", status=127)


def test_the_image_enters_the_identity(cloche, on_image):
    assert TOOLS.digest in json.dumps(cloche.plan(*on_image, "greet")["launch"])


def test_nothing_of_the_image_runs_but_the_program(cloche, engine):
    changes = ['ENTRYPOINT ["/bin/false"]', "USER 77", "WORKDIR /opt", "VOLUME /opt/bin"]
    options = [f"--change={change}" for change in changes]
    engine("import", *options, "-", "localhost/busy:1", input=tar(busybox()))
    result = cloche.sh("id -u; pwd", f"--backend={engine.name}", "--image=localhost/busy:1")
    assert result.stdout == f"{cloche.user.uid}\n/worker\n"
    assert engine("volume", "ls", "--quiet") == ""


@pytest.mark.both_users
def test_the_image_does_not_steer_the_supervisor(cloche, engine):
    """Under this tunable malloc fails, and the label leaves no right to mount."""
    tunables = "glibc.malloc.top_pad=0x7fffffffffff"
    labels = {"io.containers.capabilities": "CHOWN"}
    engine.load(
        "localhost/tuned:1", Image(busybox(), env=[f"GLIBC_TUNABLES={tunables}", "A=kept"], Labels=labels)
    )
    options = [f"--backend={engine.name}", "--image=localhost/tuned:1", "--env=GLIBC_TUNABLES="]
    assert cloche.sh("echo $A", *options).stdout == "kept\n"


def test_a_link_to_the_supervisor_does_not_lead_into_the_image(cloche, engine):
    supervisor = cloche.build / "cloche-supervisor"
    engine.load("localhost/twin:1", Image([*busybox(), script(str(supervisor)[1:], "echo the twin; exit 1")]))
    command = shutil.copy(cloche.path, cloche.dir)
    (cloche.dir / supervisor.name).symlink_to(supervisor)
    result = cloche.host(
        command, "run", f"--backend={engine.name}", "--image=localhost/twin:1", "echo", "ran"
    )
    assert result.stdout == "ran\n"


def test_a_missing_image_is_not_pulled(cloche, engine):
    message = cloche.refused("run", f"--backend={engine.name}", "--image=localhost/absent", "true")
    assert "cannot use the image localhost/absent" in message
    assert "pulls no image" in message


def test_a_mask_in_an_engines_image_is_refused(cloche, engine):
    engine.load(NAME, TOOLS)
    options = [f"--backend={engine.name}", f"--image={NAME}", "--mask=/opt/bin"]
    assert "/opt/bin" in cloche.refused("run", *options, "true")


def test_allowed_names_resolve_and_the_authority_is_shown(cloche, on_image):
    grants = "--allow-host=example.org", "--inject=KEY@api.example.org", "--secret=KEY"
    commands = "busybox wget -qY off -O- http://example.org/a && busybox head -n1 $SSL_CERT_FILE"
    with serving() as parent:
        result = cloche.sh(commands, *on_image, *grants, env={"http_proxy": parent.url, "KEY": SECRET})
    assert parent.requests == ["GET http://example.org/a"]
    assert result.stdout.endswith("-----BEGIN CERTIFICATE-----\n")


@pytest.mark.both_users
def test_a_mask_comes_back_on_an_image(cloche, on_image):
    cloche.write("project/a/.env", "A=1\n")
    commands = "echo ready; read _; while test -s a/.env; do sleep .01; done; cat a/.env"
    running = cloche.start("run", *on_image, "-C", "project", "sh", "-c", commands)
    running.expect("ready\n")
    cloche.write("project/new", "A=2\n").rename(cloche.dir / "project/a/.env")
    assert running.wait(input="\n").stdout == "ready\n"


def test_an_image_shows_the_limits(cloche, on_image):
    processor = max(os.sched_getaffinity(0))
    commands = (
        "free -m | awk '/Mem/ { print $2 }'; cat /sys/fs/cgroup/memory.max /sys/devices/system/cpu/online"
    )
    shown = cloche.sh(commands, *on_image, "--memory=256M", f"--cpus={processor}").stdout
    assert shown.split() == ["256", str(256 << 20), str(processor)]
