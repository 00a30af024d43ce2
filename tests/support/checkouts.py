"""Git checkouts, made on the host by the user under test."""

from pathlib import Path

from support.cloche import Argument, Cloche

GIT = (
    "git -c user.name=T -c user.email=t@example.org -c protocol.file.allow=always -c init.defaultBranch=main"
)


def git(cloche: Cloche, folder: Path, *arguments: Argument) -> str:
    return cloche.host(*GIT.split(), *arguments, cwd=folder).stdout


def checkout(cloche: Cloche, name: str, *init: str, files: tuple[str, ...] = ("README",)) -> Path:
    """With one commit, in which each file holds "tracked"."""
    folder = cloche.mkdir(name)
    git(cloche, folder, "init", *init)
    for file in files:
        cloche.write(folder / file, "tracked\n")
    git(cloche, folder, "add", "--all")
    git(cloche, folder, "commit", "--message=first")
    return folder
