"""Redaction without a launch."""

import ctypes
from collections.abc import Mapping
from typing import TYPE_CHECKING, TypedDict

from ._capture import Capture
from ._library import NO_LIMIT, Handle, call, native
from ._spec import Secrets
from ._waiting import Closable

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _Keywords(TypedDict):
    """As keywords, so that the values can be taken out of the frame that a traceback may show."""

    secrets: Mapping[str, str | bytes]


class Redactor(Closable):
    """Hides `secrets`, and their encoded forms, in one stream of bytes."""

    def __init__(self, **options: "Unpack[_Keywords]") -> None:
        secrets = Secrets(options)
        if options:
            raise TypeError("a redactor takes only the keyword secrets")
        output = Capture()
        self._output: Capture = output
        self._handle = Handle(native.cloche_redactor_free, lambda _: output.close())
        call(
            native.cloche_redactor_new,
            secrets.handle,
            ctypes.c_uint64(NO_LIMIT),
            *output.sink,
            self._handle.target,
        )

    def write(self, data: bytes) -> bytes:
        """Gives all that cannot become part of a secret any more."""
        try:
            with self._handle as redactor:
                call(
                    native.cloche_redactor_write,
                    redactor,
                    bytes(memoryview(data)),
                    ctypes.c_size_t(memoryview(data).nbytes),
                )
                return self._output.take()
        finally:
            del data  # A traceback can show this frame's variables.

    def finish(self) -> bytes:
        """Ends the stream, and gives what was held back."""
        with self._handle as redactor:
            call(native.cloche_redactor_finish, redactor)
            return self._output.take()

    def close(self) -> None:
        self._handle.close()
