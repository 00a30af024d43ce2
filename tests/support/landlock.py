"""What the tests of the landlock back end share."""

import ctypes
import json
import socket

import pytest

from support.cloche import Argument, Cloche

VERSION_VARIABLE = "CLOCHE_LANDLOCK_VERSION"
CONTAINED_VARIABLE = "CLOCHE_TESTS_ARE_CONTAINED"


def kernel_version() -> int:
    """Landlock's, or -1 without it."""
    return ctypes.CDLL(None).syscall(444, None, 0, 1)


ATTEMPTING = """
import ctypes, fcntl, json, os, resource, signal, socket, subprocess, tempfile
libc = ctypes.CDLL(None, use_errno=True)
def check(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "refused")
def outcome(attempt):
    try:
        exec(attempt, {**globals(), **%r})
        return 0
    except OSError as error:
        return error.errno
print(json.dumps({attempt: outcome(attempt) for attempt in %r}))
"""


def attempts(cloche: Cloche, lines: list[str], *options: Argument, **names: object) -> dict[str, int]:
    """Has one worker try each line of Python, in which `names` are set. Gives each one's errno, or 0."""
    return json.loads(cloche.python(ATTEMPTING % (names, lines), *options).stdout)


def assert_nothing_came(server: socket.socket) -> None:
    server.setblocking(False)
    with pytest.raises(BlockingIOError):
        server.recv(1) if server.type == socket.SOCK_DGRAM else server.accept()
