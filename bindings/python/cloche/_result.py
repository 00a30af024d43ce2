"""What a worker leaves."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, AnyStr, Generic

from ._errors import CalledProcessError


@dataclass(frozen=True)
class Result(Generic[AnyStr]):
    """As subprocess.CompletedProcess. A stream that was not captured is empty."""

    args: Sequence[str]
    returncode: int  # the worker's exit code, or minus the signal that ended it
    stdout: AnyStr
    stderr: AnyStr
    reason: str  # "exited", "signaled", "timeout", "cancelled" or "limit"
    status: int  # what `cloche run` would exit with
    limit: str | None  # the option that ended it
    wall_ns: int = field(repr=False)
    user_ns: int = field(repr=False)
    system_ns: int = field(repr=False)
    max_rss_bytes: int = field(repr=False)
    record: dict[str, Any] | None = field(repr=False)  # if the launch asked for one

    @property
    def peak_memory_bytes(self) -> int | None:
        """Of the whole tree. It is measured only for a record, and is None without one."""
        return self.record["usage"].get("peak_memory_bytes") if self.record else None

    @property
    def peak_processes(self) -> int | None:
        """The same for the number of processes."""
        return self.record["usage"].get("peak_processes") if self.record else None

    def check_returncode(self) -> None:
        if self.returncode:
            raise CalledProcessError(self)
