"""The declarations of cloche.h, for ctypes. It releases the GIL during each call."""

import ctypes
import os
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import POINTER, c_bool, c_char, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from ._errors import RefusedError, error_of

NO_LIMIT = 2**64 - 1
SECRET_OPTIONS = 1 << 1
STAGE_STAT, STAGE_JSON = 1 << 0, 1 << 1
REASONS = ("exited", "signaled", "timeout", "cancelled", "limit", "launch_failed")


class Failure(ctypes.Structure):
    _fields_ = [("status", c_int), ("number", c_int), ("message", c_char * 1012), ("kind", c_int)]


class Option(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("value", c_char_p),
        ("help", c_char_p),
        ("letter", c_char),
        ("group", c_int),
    ]


class Argument(ctypes.Structure):
    _fields_ = [("option", c_char_p), ("value", c_char_p)]


class Counts(ctypes.Structure):
    _fields_ = [
        ("total_bytes", c_uint64),
        ("retained_bytes", c_uint64),
        ("redactions", c_uint64),
        ("truncated", c_bool),
    ]


class Output(ctypes.Structure):
    _fields_ = [("counts", Counts), ("text", c_void_p), ("size", c_size_t)]


class Outcome(ctypes.Structure):
    _fields_ = [
        ("reason", c_int),
        ("status", c_int),
        ("exit_code", c_int),
        ("signal", c_int),
        ("limit", c_char_p),
        ("wall_ns", c_uint64),
        ("user_ns", c_uint64),
        ("system_ns", c_uint64),
        ("max_rss_bytes", c_uint64),
        ("out", Output),
        ("err", Output),
        ("record", c_char_p),
    ]


class Answer(ctypes.Structure):
    _fields_ = [("ok", c_bool), ("json", c_char_p), ("size", c_size_t)]


def _load() -> ctypes.CDLL:
    """A wheel puts the library, with its helpers, below the prefix that it is installed in."""
    package = Path(__file__).parent
    # The first is for `pip install --target`, and the second for PREFIX/lib/pythonX.Y/site-packages.
    for prefix in package.parent, *package.parents[3:4]:
        if (path := prefix / "libexec/cloche/libcloche.so").exists():
            return ctypes.CDLL(str(path))
    raise ImportError("cloche is installed without its library; install it with pip")


native = _load()
_libc = ctypes.CDLL(None, use_errno=True)
free = _libc.free
free.argtypes, free.restype = [c_void_p], None

# Every argument is passed as a ctypes value, as bytes, as None or as an int, so only results need declaring.
for _name, _type in {
    "cloche_version": c_char_p,
    "cloche_spec_option": Option,
    "cloche_spec_new": c_void_p,
    "cloche_secrets_new": c_void_p,
    "cloche_pool_new": c_void_p,
    "cloche_session_worker": c_void_p,
    "cloche_worker_result": POINTER(Outcome),
    "cloche_signal": c_bool,
}.items():
    getattr(native, _name).restype = _type


def open_with_libc(function: str, *arguments: object) -> int:
    """A Python that was built for an old libc, as conda's is, lacks os.memfd_create and its like."""
    descriptor: int = getattr(_libc, function)(*arguments)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def call(function: Any, *arguments: object) -> int:
    """Calls a function whose last parameter is an error, and raises that."""
    failure = Failure()
    result: int = function(*arguments, ctypes.byref(failure))
    if result < 0:
        del arguments  # They may hold a secret, and a traceback can show this frame's variables.
        raise error_of(failure.kind, failure.message.decode(errors="replace"), failure.status, failure.number)
    return result


def call_for_text(function: Any, *arguments: object) -> bytes:
    """The same for a function that gives a string for free()."""
    text = c_void_p()
    try:
        call(function, *arguments, ctypes.byref(text))
        return ctypes.string_at(text)
    finally:
        free(text)


def _release(functions: Sequence[Callable[[c_void_p], object]], pointer: c_void_p, owner: int) -> None:
    # A child that the host has forked must not end its parent's workers.
    if os.getpid() == owner:
        for function in functions:
            function(pointer)
    pointer.value = None


class Handle:
    """Owns one of the library's objects, until it is closed or collected. ctypes passes it as its pointer,
    and a `with` block keeps another thread from closing it meanwhile."""

    def __init__(self, *release: Callable[[c_void_p], object], address: int | None = 0) -> None:
        if address is None:
            raise MemoryError
        self._as_parameter_ = c_void_p(address)
        self.target = ctypes.byref(self._as_parameter_)  # for the call that makes the object
        self.lock = threading.RLock()
        self._alarm: int | None = None
        self._finalizer = weakref.finalize(self, _release, release, self._as_parameter_, os.getpid())

    def __enter__(self) -> "Handle":
        self.lock.acquire()
        if not self._as_parameter_:
            self.lock.release()
            raise RefusedError("this object is closed")
        return self

    def __exit__(self, *exception: object) -> None:
        self.lock.release()

    @contextmanager
    def wait_alone(self) -> Iterator[int]:
        """Gives a descriptor that becomes readable if another thread or task closes the object meanwhile."""
        with self.lock:
            if self._alarm is not None:
                raise RefusedError("another thread or task is already waiting for this worker")
            self._alarm = alarm = open_with_libc("eventfd", 0, os.O_CLOEXEC)
        try:
            yield alarm
        finally:
            with self.lock:
                self._alarm = None
                os.close(alarm)

    def close(self) -> None:
        with self.lock:
            self._finalizer()
            if self._alarm is not None:
                os.write(self._alarm, ctypes.c_uint64(1))
