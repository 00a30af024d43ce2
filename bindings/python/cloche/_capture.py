"""Where the library writes what Python reads afterwards.

It is a file in memory and not a callback, because ctypes drops an exception that is raised in a callback, and
Ctrl-C would be lost with it.
"""

import ctypes
import io

from ._library import native, open_with_libc

_MFD_CLOEXEC = 1


class Capture(io.FileIO):
    def __init__(self) -> None:
        super().__init__(open_with_libc("memfd_create", b"cloche-output", _MFD_CLOEXEC), "r+")
        self._descriptor = ctypes.c_int(self.fileno())

    @property
    def sink(self) -> tuple[object, object]:
        """A cloche_sink and its context."""
        return native.cloche_fd_sink, ctypes.byref(self._descriptor)

    def take(self) -> bytes:
        """What was written since the last time."""
        if not self.tell():
            return b""
        self.seek(0)
        data = self.readall()
        self.truncate(self.seek(0))
        return data


def decode(data: bytes) -> str:
    """A worker's locale is C.UTF-8, whatever the caller's is."""
    return data.decode(errors="replace")
