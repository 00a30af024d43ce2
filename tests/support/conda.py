"""Programs and libraries from conda-forge, which are newer than Debian's."""

import shutil
import subprocess
from pathlib import Path

import pytest


def install(prefix: Path, *packages: str) -> None:
    if not (micromamba := shutil.which("micromamba")):
        pytest.skip("this host has no micromamba, which Debian does not package")
    channel = "--override-channels", "--channel=conda-forge"
    subprocess.run(
        [micromamba, "create", "--yes", "--quiet", "--prefix", prefix, *channel, *packages], check=True
    )
