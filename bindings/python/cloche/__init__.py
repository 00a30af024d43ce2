"""Launch workers that inherit nothing and leak nothing.

    result = cloche.run(["python3", "job.py"], workspace=".", secrets={"TOKEN": token}, timeout=30)

Keywords are the long options of `cloche run`, with underscores.
"""

from ._errors import (
    CalledProcessError,
    CancelledError,
    Error,
    NotExecutableError,
    NotFoundError,
    ProtocolError,
    RefusedError,
    SessionTimeoutError,
    SystemFailureError,
    TimeoutExpired,
    UnsupportedError,
    WorkerError,
)
from ._launchers import Launcher as _Launcher
from ._launchers import Pool, Sandbox, plan
from ._library import native as _native
from ._options import Options, SandboxOptions, SessionOptions
from ._redactor import Redactor
from ._result import Result
from ._session import Session
from ._stages import Stage, stages
from ._worker import Worker

__version__: str = _native.cloche_version().decode()

_cold = _Launcher()
run, run_async, spawn, spawn_async = _cold.run, _cold.run_async, _cold.spawn, _cold.spawn_async

__all__ = [
    "CalledProcessError",
    "CancelledError",
    "Error",
    "NotExecutableError",
    "NotFoundError",
    "Options",
    "Pool",
    "ProtocolError",
    "Redactor",
    "RefusedError",
    "Result",
    "Sandbox",
    "SandboxOptions",
    "Session",
    "SessionOptions",
    "SessionTimeoutError",
    "Stage",
    "SystemFailureError",
    "TimeoutExpired",
    "UnsupportedError",
    "Worker",
    "WorkerError",
    "plan",
    "run",
    "run_async",
    "spawn",
    "spawn_async",
    "stages",
]
