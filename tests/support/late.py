"""What the tests of the host's changes under a running worker share."""

import pytest

from support.checkouts import checkout
from support.shell import SECRET


SHOWN = "grep -rhs c4nary . --exclude-dir=objects"
TOKEN = f"API_TOKEN={SECRET}"
URL = f"https://me:{SECRET}@example.com/repository"
CLEAN = {
    ".npmrc": "registry=https://example.com\n",
    "a/.pypirc": "[pypi]\nrepository = https://example.com\n",
    ".envrc": "use flake\n",
    "a/b/prod.env": "PORT=1\n",
    "a/.env": "",
    "a/c/README": "",
}
NO_INOTIFY = 'echo 0 >/proc/sys/user/max_inotify_{}; exec setpriv --inh-caps=-all --ambient-caps=-all "$@"'
READ_ONLY = "--profile=strict"


@pytest.fixture
def project(cloche):
    project = checkout(cloche, "project", files=("README", ".env"))
    for name, text in CLEAN.items():
        cloche.write(project / name, text)
    cloche.write(project / ".env.example", "DB_PASSWORD=change-me-at-once\n")
    return project


def catch_up(shell, folder="."):
    """Changes are judged in their order, so all earlier ones have been once this one is masked."""
    name = f"{folder}/.env.{shell.asked}"
    shell.on_host(f"echo late >{name}")
    shell.comes_to(f"cat {name}", "")
