"""The Python package on a build that is not installed."""

import shutil
from pathlib import Path

from support import REPOSITORY


def lay_out_package(folder: Path, build: Path) -> None:
    """As `pip install --target FOLDER` would."""
    shutil.copytree(REPOSITORY / "bindings/python/cloche", folder / "cloche")
    (folder / "libexec").mkdir()
    (folder / "libexec/cloche").symlink_to(build)
