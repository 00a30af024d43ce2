"""Users to run as, and a copy of the build that all of them can reach."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support import REPOSITORY

BUILD = Path(os.environ.get("CLOCHE_BUILD", REPOSITORY / "build"))


@dataclass(frozen=True)
class User:
    uid: int
    gid: int

    @property
    def is_root(self) -> bool:
        return self.uid == 0

    @property
    def switch(self) -> dict[str, Any]:
        """The arguments with which `subprocess` runs a program as this user."""
        return {} if self.uid == os.getuid() else {"user": self.uid, "group": self.gid, "extra_groups": []}

    def own(self, path: Path) -> Path:
        """Gives this user the path and all below it."""
        for entry in [path, *path.rglob("*")]:
            os.chown(entry, self.uid, self.gid, follow_symlinks=False)
        return path


ROOT = User(0, 0)

# Root borrows ids that have no account. They differ between runs, which then share no per-user limit.
_BORROWED_ID = 40000 + os.getpid() % 20000
ORDINARY = User(_BORROWED_ID, _BORROWED_ID + 1) if os.getuid() == 0 else User(os.getuid(), os.getgid())


@contextmanager
def scratch_folder(owner: User) -> Iterator[Path]:
    """A folder with a short path, outside $TMPDIR, which other users may be unable to enter."""
    folder = Path(tempfile.mkdtemp(prefix="test-", dir="/tmp"))
    try:
        folder.chmod(0o755)
        yield owner.own(folder)
    finally:
        # Unlike shutil, these cope with locked folders and with any depth.
        if os.getuid() != 0:
            subprocess.run(["chmod", "-R", "u+rwX", folder], check=False)
        subprocess.run(["rm", "-rf", "--one-file-system", folder], check=True)


@contextmanager
def staged_build() -> Iterator[Path]:
    """The build's programs, libraries and presets, laid out as in the build folder."""
    with scratch_folder(User(os.getuid(), os.getgid())) as stage:
        for source in BUILD.rglob("*"):
            relative = source.relative_to(BUILD)
            is_wanted = os.access(source, os.X_OK) or relative.parts[0] == "presets"
            if source.is_file() and is_wanted and relative.parts[0] != "meson-private":
                (stage / relative).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, stage / relative, follow_symlinks=False)
        subprocess.run(["chmod", "-R", "a+rX", stage], check=True)
        yield stage
