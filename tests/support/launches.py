"""Small things that many tests of `cloche run` need."""

import os
import uuid
from typing import Any

from support.cloche import Argument, Cloche
from support.processes import scan_proc

TOKEN = "tk_9fQ2xLw7Zr4Vb8Nc1Hy6Jm3Pd5Sg0Ta"
HIDDEN = "[REDACTED]"


def worker_variables(cloche: Cloche, *arguments: Argument, **options: Any) -> dict[str, str]:
    """The environment that a worker prints, after redaction."""
    entries = cloche.run(*arguments, "--", "env", "-0", **options).stdout.split("\0")[:-1]
    variables = dict(entry.split("=", 1) for entry in entries)
    assert len(variables) == len(entries), "a name stands twice"
    return variables


def delivered(cloche: Cloche, name: str, *arguments: Argument, **options: Any) -> bytes:
    """The true value of a worker's variable, printed in a form that no redactor knows."""
    script = f'printf %s "${name}" | od -An -v -to1'
    return bytes(int(byte, 8) for byte in cloche.sh(script, *arguments, **options).stdout.split())


class Sleepers:
    """A `sleep` command whose processes can be told from all others on the machine."""

    def __init__(self) -> None:
        self._duration = f"300.{uuid.uuid4().int % 10**18}"
        self.command = f"sleep {self._duration}"

    def alive(self) -> list[int]:
        return scan_proc("cmdline", os.fsencode(f"sleep\0{self._duration}\0"))
