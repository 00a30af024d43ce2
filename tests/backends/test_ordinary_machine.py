"""What programs expect of any machine, on each back end."""

import json
from typing import Any

import pytest

from support.images import Image, busybox, directory, file, symlink, tar

pytestmark = pytest.mark.both_users

NAME = "localhost/machine:1"
USERS = b"root:x:0:0:Root:/root:/bin/ash\nworker:x:7:7::/srv:/bin/sh"
SYSTEMS: dict[str, list[Any]] = {
    "bare": [],
    "furnished": [
        file("etc/passwd", USERS),
        file("etc/group", b"root:x:0:\n"),
        file("etc/profile", b"PATH=/bin"),
        file("run/stale"),
        directory("var/tmp"),
        symlink("var/run", "../run"),
        file("var/lib/kept", b"kept\n"),
    ],
}
PRIVATE_PLACES = """
    find /run/ /var/tmp -mindepth 1; stat -c %a /var/tmp
    touch /run/a /var/tmp/b; ls /var/run/ /var/tmp"""
IN_PRIVATE_PLACES = ["1777", "/var/run/:", "a", "/var/tmp:", "b"]


@pytest.fixture
def on_image(cloche, backend, start_engine):
    def load(system: str) -> list[str]:
        image, name = Image([*busybox(), *SYSTEMS[system]]), backend.removeprefix("--backend=")
        if name in ("docker", "podman"):
            start_engine(name, cloche.user).load(NAME, image)
        else:
            cloche("image", "load", cloche.write(cloche.home / "image.tar", tar(image.docker_layout(NAME))))
        return [backend, f"--image={NAME}"]

    return load


@pytest.mark.parametrize("profile", ["governed", "restricted"])
def test_the_user_database_has_the_worker_and_its_home(cloche, backend, profile):
    script = """if True:
        import getpass, grp, json, os, pwd
        user = pwd.getpwuid(os.getuid())
        assert pwd.getpwnam(getpass.getuser()) == user and grp.getgrgid(os.getgid())
        print(json.dumps([user.pw_dir, os.environ["HOME"], pwd.getpwnam("daemon").pw_uid]))"""
    seen = json.loads(cloche.python(script, backend, f"--profile={profile}").stdout)
    assert seen == ["/worker/home", "/worker/home", 1]


def test_run_and_var_tmp_are_private(cloche, backend):
    for _ in range(2):
        assert cloche.sh(PRIVATE_PLACES, backend).stdout.split() == IN_PRIVATE_PLACES


def test_a_grant_may_lie_in_the_private_places(cloche, backend):
    cloche.write("data/a", "a\n")
    options = ["-v", "data:/var/run/x", "-v", "data:/var/tmp/x", "-v", "data:/var/lib/x"]
    assert (
        cloche.sh("cat /run/x/a /var/run/x/a /var/tmp/x/a /var/lib/x/a", backend, *options).stdout
        == "a\n" * 4
    )


def test_a_login_shell_keeps_the_tools(cloche, backend):
    tool = cloche.write("it's $odd/greet", "#!/bin/sh\necho hello\n", 0o755)
    assert cloche.run(backend, "--tool", tool, "bash", "-lc", "greet").stdout == "hello\n"


@pytest.mark.parametrize("system", SYSTEMS)
def test_an_image_is_an_ordinary_machine_too(cloche, on_image, system):
    options = on_image(system)
    name = "root" if cloche.user.is_root else "worker"
    script = f"id -un; id -gn; echo ~{name}; {PRIVATE_PLACES}"
    assert cloche.sh(script, *options).stdout.split() == [name, name, "/worker/home", *IN_PRIVATE_PLACES]


def test_an_image_keeps_its_own_files_and_the_tools(cloche, on_image):
    tool = cloche.write("bin/greet", "#!/bin/sh\necho hello\n", 0o755)
    script = "sh -lc greet; cat /var/lib/kept /var/run/x/greet; grep -c :7:7: /etc/passwd"
    seen = cloche.sh(script, *on_image("furnished"), "--tool", tool, "-v", "bin:/var/run/x").stdout
    assert seen == f"hello\nkept\n{tool.read_text()}1\n"


def test_what_an_images_ssh_includes_belongs_to_the_worker(cloche, on_image, monkeypatch):
    included = [file("etc/ssh/ssh_config", b"Include site.d/*\n"), file("etc/ssh/site.d/a", b"Port 7\n")]
    monkeypatch.setitem(SYSTEMS, "ssh", included)
    owner = cloche.sh("stat -c %u /etc/ssh/site.d/a; cat /etc/ssh/site.d/a", *on_image("ssh")).stdout
    assert owner == f"{cloche.user.uid}\nPort 7\n"
