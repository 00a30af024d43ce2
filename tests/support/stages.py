"""A workspace with a stage over it."""

import json
import os
import stat
from pathlib import Path
from typing import Any

from support.checkouts import GIT, git
from support.cloche import Argument, Cloche
from support.processes import Result, Running

Entry = tuple[int, bytes]
# LeakSanitizer fails under a tracer.
STRACE = ["strace", "-fqq", "-EASAN_OPTIONS=detect_leaks=0"]
PRELUDE = f'set -e; git() {{ command {GIT} "$@"; }}; '


def snapshot(folder: Path, with_git: bool = False) -> dict[str, Entry]:
    """Each path's mode, and its content or link text."""
    found = {}
    for parent, folders, files in os.walk(folder):
        if not with_git and ".git" in folders:
            folders.remove(".git")
        for path in (Path(parent, name) for name in folders + files):
            mode = path.lstat().st_mode
            content = path.read_bytes() if stat.S_ISREG(mode) and os.access(path, os.R_OK) else b""
            text = os.fsencode(os.readlink(path)) if stat.S_ISLNK(mode) else content
            found[str(path.relative_to(folder))] = (mode, text)
    return found


class Workspace:
    """`setup` and the other scripts are for bash, in which `git` has an identity."""

    def __init__(
        self, cloche: Cloche, setup: str = "", name: str = "project", repository: bool = False
    ) -> None:
        self.cloche = cloche
        self.name = name
        self.dir = cloche.mkdir(name)
        self.host(setup)
        if repository:
            self.host("git init -q; git add --all; git commit -q --allow-empty -m first")

    def host(self, script: str) -> str:
        return self.cloche.host("bash", "-c", PRELUDE + script, cwd=self.dir).stdout

    def launch(self, script: str, *options: Argument) -> list[Argument]:
        return ["run", "-C", self.dir, "--stage", self.name, *options, "--", "bash", "-c", PRELUDE + script]

    def work(self, script: str, *options: Argument, **settings: Any) -> str:
        return self.cloche(*self.launch(script, *options), **settings).stdout

    def start(self, script: str, *options: Argument, **settings: Any) -> Running:
        """Returns when the script has run. The worker then stays until its input ends."""
        running = self.cloche.start(*self.launch(script + "; echo ready; cat", *options), **settings)
        running.expect("ready")
        return running

    def diff(self, *arguments: Argument, **settings: Any) -> str:
        return self.cloche("stage", "diff", self.name, *arguments, **settings).stdout

    def review(self, *paths: Argument) -> Any:
        return json.loads(self.diff("--json", *paths))

    def changed(self, *paths: Argument) -> dict[str, str]:
        return {change["path"]: change["change"] for change in self.review(*paths)["changes"]}

    def left_out(self) -> dict[str, str]:
        return {entry["path"]: entry["reason"] for entry in self.review()["left_out"]}

    def apply(self, *paths: Argument, **settings: Any) -> Result:
        return self.cloche("stage", "apply", self.name, *paths, **settings)

    def conflicts(self) -> list[str]:
        """Those that `apply` names, having changed nothing."""
        before = snapshot(self.dir, with_git=True)
        result = self.apply("--json", status=125)
        paths = [conflict["path"] for conflict in json.loads(result.stdout)["conflicts"]]
        assert snapshot(self.dir, with_git=True) == before
        assert paths[0] in result.stderr
        return paths

    def git(self, *arguments: Argument) -> str:
        return git(self.cloche, self.dir, *arguments)

    def files(self) -> dict[str, Entry]:
        return snapshot(self.dir)

    @property
    def stored(self) -> Path:
        return self.cloche.home / ".local/share/cloche/stages" / self.name
