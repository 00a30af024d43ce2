"""Launches on a stage, and what they must leave alone."""

from pathlib import Path
from typing import Any

from support.cloche import Argument, Cloche


def snapshot(folder: Path) -> dict[Path, tuple[int, int, int]]:
    """Any change to a file or folder changes its ctime."""
    return {
        path: (status.st_mode, status.st_size, status.st_ctime_ns)
        for path in (folder, *folder.rglob("*"))
        if (status := path.lstat())
    }


def staged(
    cloche: Cloche, workspace: Path, script: str, *arguments: Argument, name: str = "try", **options: Any
) -> str:
    """The output of a script whose every command must succeed."""
    return cloche.run(
        "-C", workspace, "--stage", name, *arguments, "--", "sh", "-ec", script, **options
    ).stdout


def stages(cloche: Cloche) -> list[str]:
    return sorted(path.name for path in (cloche.home / ".local/share/cloche/stages").glob("[!.]*"))
