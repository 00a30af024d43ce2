"""The built `cloche`, as one user runs it from a scratch folder."""

import json
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from support.processes import DEADLINE, Result, Running
from support.schemas import validate
from support.stage import User

Argument = str | bytes | int | Path


class Cloche:
    """Every way to run a command takes `env`, which adds to a small clean environment, and Popen's arguments.
    Those that wait also take `input`, `seconds` and the expected `status` (0; None for any)."""

    def __init__(self, build: Path, user: User, scratch: Path) -> None:
        self.build = build
        self.path = build / "cloche"
        self.user = user
        self.dir = scratch / "work"
        self.home = scratch / "home"
        self.tmp = scratch / "tmp"
        self.env = {"PATH": "/usr/bin:/bin", "HOME": str(self.home), "TMPDIR": str(self.tmp)}
        self._started: list[Running] = []
        for folder in self.dir, self.home, self.tmp:
            self.mkdir(folder)

    def __call__(self, *arguments: Argument, **options: Any) -> Result:
        """cloche ARGUMENT..."""
        return self.host(self.path, *arguments, **options)

    def run(self, *arguments: Argument, **options: Any) -> Result:
        """cloche run ARGUMENT..."""
        return self("run", *arguments, **options)

    def sh(self, script: str, *arguments: Argument, **options: Any) -> Result:
        """cloche run ARGUMENT... -- sh -c SCRIPT"""
        return self.run(*arguments, "--", "sh", "-c", script, **options)

    def python(self, script: str, *arguments: Argument, **options: Any) -> Result:
        """cloche run ARGUMENT... -- python3 -c SCRIPT"""
        return self.run(*arguments, "--", "python3", "-c", script, **options)

    def plan(self, *arguments: Argument, **options: Any) -> Any:
        """cloche plan ARGUMENT..., parsed."""
        return json.loads(self("plan", *arguments, **options).stdout)

    def refused(self, *arguments: Argument, status: int = 125, **options: Any) -> str:
        """The message with which `cloche ARGUMENT...` refuses, having left nothing behind."""
        result = self(*arguments, status=status, **options)
        assert result.stdout == ""
        assert result.stderr.startswith("cloche: ")
        assert list(self.tmp.iterdir()) == []
        return result.stderr

    def start(self, *arguments: Argument, **options: Any) -> Running:
        """cloche ARGUMENT... in the background, until the test ends at the latest."""
        return self.start_host(self.path, *arguments, **options)

    def host(
        self,
        *command: Argument,
        status: int | None = 0,
        input: str | bytes | None = None,
        seconds: float = DEADLINE,
        **options: Any,
    ) -> Result:
        """Any command, as this user."""
        options.setdefault("stdin", subprocess.DEVNULL if input is None else subprocess.PIPE)
        return self.start_host(*command, **options).wait(status, input or b"", seconds)

    def start_host(self, *command: Argument, env: Mapping[str, Any] = {}, **options: Any) -> Running:
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        defaults = {**pipes, **self.user.switch, "cwd": self.dir, "umask": 0o022, "start_new_session": True}
        options = {**defaults, **options}
        words = [str(word) if isinstance(word, int) else os.fsdecode(word) for word in command]
        variables = {name: value for name, value in {**self.env, **env}.items() if value is not None}
        self._started.append(Running(subprocess.Popen(words, env=variables, **options)))
        return self._started[-1]

    def mkdir(self, name: str | Path, mode: int = 0o755) -> Path:
        """A folder of this user's, with its parents. Relative names start at `dir`."""
        path = self.dir / name
        if not path.parent.exists():
            self.mkdir(path.parent)
        path.mkdir(exist_ok=True)
        self.user.own(path).chmod(mode)
        return path

    def write(self, name: str | Path, content: str | bytes = "", mode: int = 0o644) -> Path:
        """A file of this user's, with its parents."""
        path = self.dir / name
        if not path.parent.exists():
            self.mkdir(path.parent)
        path.write_bytes(os.fsencode(content))
        self.user.own(path).chmod(mode)
        return path

    def record(self, name: str | Path = "record.json") -> Any:
        """A record, checked against its schema."""
        return validate("record", json.loads((self.dir / name).read_bytes()))

    def close(self) -> None:
        for running in self._started:
            running.close()
