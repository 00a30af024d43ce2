"""Named sandboxes that end with their test."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from support.cloche import Argument, Cloche
from support.processes import Result, Running, descendants, is_running, wait_until


class Sandboxes:
    """Their sockets lie in a runtime folder of the test's own. Calls without a name mean "dev"."""

    def __init__(self, cloche: Cloche) -> None:
        self.cloche = cloche
        self.runtime = cloche.mkdir(cloche.home.parent / "run", 0o700)
        self.folder = self.runtime / "cloche/sandboxes"
        cloche.env["XDG_RUNTIME_DIR"] = str(self.runtime)

    def start(self, *arguments: Argument, name: str = "dev", **options: Any) -> Result:
        return self.cloche("start", name, *arguments, **options)

    def exec(self, *arguments: Argument, **options: Any) -> Result:
        return self.cloche("exec", "dev", *arguments, **options)

    def sh(self, script: str, *arguments: Argument, **options: Any) -> Result:
        return self.exec(*arguments, "--", "sh", "-c", script, **options)

    def begin(self, script: str, *arguments: Argument, **options: Any) -> Running:
        """The same in the background."""
        return self.cloche.start("exec", "dev", *arguments, "--", "sh", "-c", script, **options)

    def listed(self) -> dict[str, Any]:
        return {sandbox["name"]: sandbox for sandbox in json.loads(self.cloche("ps", "--json").stdout)}

    def processes(self) -> list[int]:
        """The keeper first."""
        keeper = self.listed()["dev"]["pid"]
        return [keeper, *descendants(keeper)]

    def await_log(self, text: str) -> str:
        wait_until(lambda: text in self.cloche("logs", "dev").stdout, f"{text} is logged")
        return self.cloche("logs", "dev").stdout

    def sockets(self) -> list[str]:
        return sorted(path.name for path in self.folder.glob("*"))

    def close(self) -> None:
        if names := self.sockets():
            self.cloche("stop", *names, status=None)


def await_end(processes: list[int]) -> None:
    wait_until(lambda: not any(map(is_running, processes)), "the processes have ended")


def has_command_line(pid: int, *words: str) -> bool:
    with suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_text().split("\0")[:-1] == list(words)
    return False
