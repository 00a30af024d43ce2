"""Watching real processes, always with a deadline."""

import os
import select
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

# Only a hang reaches it, even on a loaded machine.
DEADLINE = 60.0

T = TypeVar("T")


def decode(data: bytes) -> str:
    """Loses nothing: `os.fsencode` gives the bytes back."""
    return data.decode(errors="surrogateescape")


def wait_until(condition: Callable[[], T], what: str, seconds: float = DEADLINE) -> T:
    """For states that offer no descriptor to wait on. Returns the first true result."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.005)
    return result


def scan_proc(entry: str, text: str | bytes) -> list[int]:
    """The processes whose /proc/PID/`entry` ("cmdline", "environ") can be read and holds `text`."""
    found = []
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.fsencode(text) in (path / entry).read_bytes():
                found.append(int(path.name))
    return found


def descendants(pid: int) -> list[int]:
    """Parents come before their children."""
    found = []
    with suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            for child in map(int, Path(f"/proc/{pid}/task/{thread}/children").read_text().split()):
                found += [child, *descendants(child)]
    return found


def state(pid: int) -> str | None:
    """The letter that `ps` shows, or None if the process is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()[0]
    except OSError:
        return None


def is_running(pid: int) -> bool:
    return state(pid) not in (None, "Z", "X")


@dataclass
class Result:
    status: int  # negative for a signal, as in `subprocess`
    stdout: str
    stderr: str


class Running:
    """A process in the background. `stdout` and `stderr` hold what has been read from it so far."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self.process = process
        self.pid = process.pid
        self._output = bytearray()
        self._errors = bytearray()

    @property
    def stdout(self) -> str:
        return decode(bytes(self._output))

    @property
    def stderr(self) -> str:
        return decode(bytes(self._errors))

    def send(self, data: str | bytes) -> None:
        assert self.process.stdin
        self.process.stdin.write(os.fsencode(data))
        self.process.stdin.flush()

    def signal(self, number: int) -> None:
        self.process.send_signal(number)

    def expect(self, text: str, stream: str = "stdout", seconds: float = DEADLINE) -> str:
        """Reads until `text` has appeared, and returns the whole stream so far."""
        deadline = time.monotonic() + seconds
        while text not in getattr(self, stream):
            assert self._read(deadline), f"ended without {text!r}: {self.stdout!r} {self.stderr!r}"
        return str(getattr(self, stream))

    def wait(self, status: int | None = 0, input: str | bytes = b"", seconds: float = DEADLINE) -> Result:
        """Ends its input, reads its output to the end, and checks its status unless that is None."""
        if self.process.stdin and self.process.stdin.closed:
            self.process.stdin = None
        output, errors = self.process.communicate(os.fsencode(input) or None, timeout=seconds)
        self._output += output or b""
        self._errors += errors or b""
        result = Result(self.process.returncode, self.stdout, self.stderr)
        assert status in (None, result.status), f"status {result.status}, not {status}: {result.stderr}"
        return result

    def close(self) -> None:
        self.process.kill()
        with suppress(BrokenPipeError), self.process:
            pass

    def _read(self, deadline: float) -> bool:
        """False once both streams have ended."""
        streams = {self.process.stdout: self._output, self.process.stderr: self._errors}
        pipes = [pipe for pipe in streams if pipe]
        ready, _, _ = select.select(pipes, [], [], max(0, deadline - time.monotonic()))
        assert ready and time.monotonic() < deadline, f"gave up waiting: {self.stdout!r} {self.stderr!r}"
        progress = False
        for pipe in ready:
            data = os.read(pipe.fileno(), 65536)
            streams[pipe] += data
            progress |= bool(data)
        return progress or len(ready) < len(pipes)
