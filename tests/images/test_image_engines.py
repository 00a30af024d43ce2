"""The archives that real engines write."""

import json
from contextlib import contextmanager

import pytest
from support import engines
from support.images import Image, busybox, file, tar

pytestmark = pytest.mark.needs("dockerd", "podman")

LOWER = [*busybox(), file("d/old"), file("gone"), file("etc/kept", "kept\n")]
UPPER = [file("d/.wh..wh..opq"), file("d/new"), file(".wh.gone")]
APP = Image(LOWER, UPPER, env=["PATH=/bin", "APP=saved"])
NAME = "localhost/app:1"
CHECK = "ls /d; cat /etc/kept; test ! -e /gone && echo $APP"


@contextmanager
def engine_with_app(name, user):
    if reason := engines.missing(name):
        pytest.skip(reason)
    with engines.docker() if name == "docker" else engines.podman(user) as engine:
        engine("load", input=tar(APP.docker_layout(NAME)))
        yield engine


@pytest.mark.parametrize("name, formats", [("docker", [None]), ("podman", ["docker-archive", "oci-archive"])])
def test_what_an_engine_saves_runs_natively(store, cloche, name, formats):
    with engine_with_app(name, cloche.user) as engine:
        for index, format in enumerate(formats):
            archive = cloche.dir / f"{index}.tar"
            engine("save", *(["--format", format] if format else []), "--output", archive, NAME)
            cloche("image", "load", cloche.user.own(archive))
            assert cloche.sh(CHECK, "--image", "app:1").stdout.split() == ["new", "kept", "saved"]
            # Podman rewrites the configuration for the other format.
            if format != "oci-archive":
                identifier = json.loads(engine("image", "inspect", NAME))[0]["Id"]
                assert store.images() == {NAME: "sha256:" + identifier.removeprefix("sha256:")}
            cloche("image", "rm", NAME)


def test_mounts_that_a_link_in_an_engines_image_brings_together_are_refused(cloche, sanitized):
    if sanitized:
        pytest.skip("the sanitizers' supervisor is dynamic, and a container has no loader for it")
    data = cloche.mkdir("data")
    options = ["--backend=docker", "--image", NAME, "-v", "data:/usr/bin/a", "--tmpfs", "/bin/a/b"]
    with engine_with_app("docker", cloche.user) as engine:
        assert "meets another mount" in cloche.refused("run", *options, "true", env=engine.env)
    assert list(data.iterdir()) == []


def test_an_exported_container_runs_natively(cloche):
    with engine_with_app("docker", cloche.user) as engine:
        engine("export", "--output", cloche.dir / "export.tar", engine("create", NAME, "true").strip())
    cloche("image", "load", cloche.user.own(cloche.dir / "export.tar"))
    assert cloche.sh(CHECK, "--image", "export").stdout.split() == ["new", "kept"]
