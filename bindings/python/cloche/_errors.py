"""One exception for each kind of cloche_error, and the two that subprocess.run has."""

import subprocess
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._result import Result


class Error(Exception):
    """`status` is what the command would exit with, and `errno` the system's error behind it, or 0."""

    status = 125
    errno = 0
    output: Any = None  # what the call had written before it failed


class RefusedError(Error, ValueError):
    """An option, a file that it names, a secret or the call itself is wrong. Nothing was started."""


class NotFoundError(Error):
    """The program, or its interpreter, does not exist."""


class NotExecutableError(Error):
    """The program, or its interpreter, cannot be run."""


class UnsupportedError(Error):
    """This host lacks or forbids what the launch needs."""


class SystemFailureError(Error):
    """Something ran out or broke: memory, a disk, an engine, one of Cloche's helpers."""


class CancelledError(Error):
    """The session was cancelled."""


class SessionTimeoutError(Error):
    """A session's worker took too long."""


class ProtocolError(Error):
    """A session's worker broke the protocol."""


class WorkerError(Error):
    """A session's worker ended early or badly."""


_KINDS: dict[int, type[Error]] = {
    1: RefusedError,
    2: NotFoundError,
    3: NotExecutableError,
    4: UnsupportedError,
    5: SystemFailureError,
    6: CancelledError,
    7: SessionTimeoutError,
    8: ProtocolError,
    9: WorkerError,
}


def error_of(kind: int, message: str, status: int, number: int) -> Error:
    error = _KINDS.get(kind, Error)(message)
    error.status, error.errno = status, number
    return error


class CalledProcessError(subprocess.CalledProcessError, Error):
    """With check=True, the worker did not succeed."""

    def __init__(self, result: "Result[Any]") -> None:
        super().__init__(result.returncode, result.args, result.stdout, result.stderr)
        self.result, self.status = result, result.status

    def __str__(self) -> str:
        return super().__str__() + (
            f" It reached its limit: {self.result.limit}." if self.result.limit else ""
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.result,)


class TimeoutExpired(subprocess.TimeoutExpired, Error):
    """The worker was ended at its time-out. `result` has what it wrote until then."""

    def __init__(self, result: "Result[Any]") -> None:
        super().__init__(result.args, round(result.wall_ns / 1e9, 3), result.stdout, result.stderr)
        self.result, self.status = result, result.status

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.result,)
