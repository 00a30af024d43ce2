"""An ordinary user builds an image on a real Debian tree, from packages that the test serves."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support import debian
from support.images import directory, file, script


@pytest.fixture
def port(cloche):
    served = cloche.mkdir("served")
    # All that only root could install: other owners, set-id bits, and what nobody may write.
    service = [
        *(directory(f"./{name}") for name in ("etc", "usr", "usr/bin")),
        directory("./etc/service", 0o555),
        file("./etc/service/rules", "shipped\n", 0o440, gid=42),
        file("./usr/bin/service-tool", "#!/bin/sh\necho tool\n", 0o6755, uid=7, gid=7),
    ]
    setup = """
    groupadd --system service; useradd --system --gid service service
    install -d -o service -g service -m 2750 /var/lib/service
    setpriv --reuid service --regid service --clear-groups touch /var/lib/service/state
    echo configured >>/etc/service/rules
    """
    stanzas = [
        debian.write_package(served, "service", service, setup),
        debian.write_package(
            served, "client", [script("./usr/bin/client", "service-tool")], depends="service"
        ),
    ]
    debian.write_package(served, "single", [script("./usr/bin/single", "echo single")])
    (served / "Packages").write_text("\n".join(stanzas))
    for version in 1, 2:
        debian.write_wheel(served, "sample", version, {"sample/__init__.py": f"print('sample {version}')\n"})

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.mark.needs("dpkg-query", "apt-get", "pip", "useradd")
def test_packages_are_installed_and_committed(cloche, port):
    def on(image, commands, *options):
        grants = ["--volume=served:/served:ro", f"--allow-port={port}"]
        return cloche.run("--image", image, *grants, *options, "sh", "-ec", commands, seconds=120).stdout

    debian.write_tree(cloche.dir / "debian.tar", "apt", "passwd", "python3-pip")
    cloche("image", "load", "debian.tar", seconds=120)
    pip = f"pip install --break-system-packages --no-index --find-links http://127.0.0.1:{port}/"
    install = f"""
    dpkg -i /served/single.deb
    echo 'deb [trusted=yes] http://127.0.0.1:{port}/ ./' >/etc/apt/sources.list
    apt-get update; apt-get install --yes client
    {pip} sample==1
    """
    on("debian", install, "--as-root", "--commit=built")

    use = "single; client; python3 -c 'import sample'; cat /etc/service/rules; grep -c ^service: /etc/passwd"
    assert on("built", use).split("\n") == ["single", "tool", "sample 1", "shipped", "configured", "1", ""]
    assert on("built", "stat -c %a /usr/bin/service-tool /etc/service/rules").split() == ["755", "440"]

    change = f"""
    ({pip} --upgrade sample; apt-get purge --yes service) >&2
    python3 -c 'import sample'; ! command -v client
    """
    assert on("built", change, "--as-root", "--writable-image") == "sample 2\n"
    assert on("debian", "command -v single || echo untouched") == "untouched\n"
