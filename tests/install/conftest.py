"""A system to install into: the machine's own, below overlays that only one mount namespace has."""

from collections.abc import Iterator
from pathlib import Path

import pytest
from support.cloche import Argument, Cloche
from support.processes import Result
from support.stage import ORDINARY

PREPARE = """
set -e
mount -t tmpfs layers "$1"
for folder in usr etc var; do
    mkdir "$1/$folder" "$1/$folder.work"
    mount -t overlay -o "lowerdir=/$folder,upperdir=$1/$folder,workdir=$1/$folder.work" overlay "/$folder"
done
# So that the package's scripts find AppArmor off, and load nothing into the real kernel.
for folder in /sys/module/apparmor /sys/kernel/security; do
    [ ! -d $folder ] || mount -t tmpfs hidden $folder
done
# Locks of its own, and no triggers for the machine's other packages.
rm -f /var/lib/dpkg/lock* /var/lib/dpkg/triggers/Lock /var/lib/dpkg/triggers/File
echo prepared
read -r end
"""


class System:
    def __init__(self, root: Cloche) -> None:
        self._root = root
        self._holder = root.start_host("unshare", "--mount", "sh", "-c", PREPARE, "sh", root.mkdir("layers"))
        self._holder.expect("prepared\n")
        self.home = ORDINARY.own(root.mkdir("user"))

    def _sh(self, script: str, arguments: tuple[Argument, ...], *switch: str, **options) -> Result:
        enter = ["nsenter", f"--target={self._holder.pid}", "--mount", *switch]
        path = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
        env = {"PATH": path, "HOME": self.home, "TMPDIR": None, **options.pop("env", {})}
        return self._root.host(*enter, "sh", "-ec", f"cd; {script}", "sh", *arguments, env=env, **options)

    def as_root(self, script: str, *arguments: Argument, **options) -> str:
        return self._sh(script, arguments, **options).stdout

    def as_user(self, script: str, *arguments: Argument, **options) -> str:
        switch = f"--setuid={ORDINARY.uid}", f"--setgid={ORDINARY.gid}"
        return self._sh(script, arguments, *switch, **options).stdout

    def hide(self, folder: Path) -> None:
        self.as_root('mount -t tmpfs hidden "$1"', folder)


@pytest.fixture
def system(cloche: Cloche, sanitized: bool) -> Iterator[System]:
    if sanitized:
        pytest.skip("what is installed is built without sanitizers")
    yield System(cloche)
