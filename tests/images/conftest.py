import json
from collections.abc import Iterable
from pathlib import Path

import pytest
from support.cloche import Cloche
from support.images import Entry, tar


class Store:
    """The default image store of the `cloche` fixture."""

    def __init__(self, cloche: Cloche) -> None:
        self.cloche = cloche
        self.path = cloche.home / ".local/share/cloche/images/v1"

    def write(self, archive: bytes | Iterable[Entry], name: str = "archive.tar") -> Path:
        return self.cloche.write(name, archive if isinstance(archive, bytes) else tar(archive))

    def load(self, archive: bytes | Iterable[Entry], *name: str) -> Path:
        """The stored files of the first image."""
        loaded = json.loads(self.cloche("image", "load", "--json", "--", self.write(archive), *name).stdout)
        return self.path / "content" / loaded[0]["digest"].removeprefix("sha256:") / "root"

    def refuses(self, archive: bytes | Iterable[Entry], name: str = "refused") -> str:
        """The message of a load that changes nothing."""
        before = self.files()
        message = self.cloche.refused("image", "load", "-q", self.write(archive), name)
        assert self.files() == before
        return message

    def images(self) -> dict[str, str]:
        listed = json.loads(self.cloche("image", "ls", "--json").stdout)
        return {image["name"]: image["digest"] for image in listed}

    def files(self) -> dict[Path, tuple[int, int, int]]:
        return {
            path: (path.lstat().st_mode, path.lstat().st_size, path.lstat().st_ctime_ns)
            for path in self.path.glob("*/**/*")
        }


@pytest.fixture
def store(cloche: Cloche) -> Store:
    return Store(cloche)
