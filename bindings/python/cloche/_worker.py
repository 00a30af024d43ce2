"""A worker that runs, and its streams."""

import ctypes
import json
import os
import subprocess
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any, AnyStr, Generic

from ._capture import Capture, decode
from ._errors import RefusedError, TimeoutExpired
from ._library import REASONS, Handle, call, native
from ._options import File
from ._result import Result
from ._waiting import Closable, Steps

STDIN, STDOUT, STDERR = range(3)


class Streams:
    """Connects a spec's streams as subprocess.run does, but captures what is not sent elsewhere."""

    def __init__(self, spec: Handle, text: bool) -> None:
        self.spec, self.text = spec, text
        self.captures: dict[int, Capture] = {}
        self.pipe: int | None = None
        self._descriptors: dict[int, int] = {}
        self._files = ExitStack()

    def _own(self, descriptor: int) -> int:
        self._files.callback(os.close, descriptor)
        return descriptor

    def _open(self, stream: int, file: File) -> int:
        if file is None or file == subprocess.PIPE:
            self.captures[stream] = self._files.enter_context(Capture())
            return self.captures[stream].fileno()
        if file == subprocess.STDOUT and stream == STDERR:
            return self._descriptors[STDOUT]
        if file == subprocess.DEVNULL:
            return self._own(os.open(os.devnull, os.O_RDWR))
        if not isinstance(file, int) and not hasattr(file, "fileno"):
            raise TypeError("stdout, stderr: expected an open file or a descriptor")
        # A copy, since the caller may close the file while the worker runs.
        return self._own(os.dup(file if isinstance(file, int) else file.fileno()))

    def connect(self, stream: int, file: File) -> None:
        self._descriptors[stream] = self._open(stream, file)
        call(native.cloche_spec_connect, self.spec, stream, self._descriptors[stream])

    def connect_pipe(self) -> None:
        self.pipe, self._descriptors[STDOUT] = map(self._own, os.pipe())
        os.set_blocking(self.pipe, False)
        call(native.cloche_spec_connect, self.spec, STDOUT, self._descriptors[STDOUT])

    def feed(self, input: str | bytes | None, stdin: File) -> None:
        if stdin == subprocess.PIPE or (input is not None and stdin is not None):
            raise RefusedError("give the worker either input, or a file as stdin")
        if input is not None:
            data = input.encode() if isinstance(input, str) else bytes(memoryview(input))
            call(native.cloche_spec_feed, self.spec, data, ctypes.c_size_t(len(data)))
        elif stdin is not None:
            self.connect(STDIN, stdin)

    def convert(self, data: bytes) -> Any:
        return decode(data) if self.text else data

    def take(self, stream: int) -> Any:
        return self.convert(self.captures[stream].take() if stream in self.captures else b"")

    def close(self) -> None:
        self._files.close()


def read_result(worker: object, args: Sequence[str], stdout: AnyStr, stderr: AnyStr) -> Result[AnyStr]:
    outcome = native.cloche_worker_result(worker).contents
    return Result(
        args=args,
        # A worker that exits with 0 past its time-out has not succeeded.
        returncode=-outcome.signal or max(outcome.exit_code, 0) or outcome.status,
        stdout=stdout,
        stderr=stderr,
        reason=REASONS[outcome.reason],
        status=outcome.status,
        limit=outcome.limit and outcome.limit.decode(),
        wall_ns=outcome.wall_ns,
        user_ns=outcome.user_ns,
        system_ns=outcome.system_ns,
        max_rss_bytes=outcome.max_rss_bytes,
        record=outcome.record and json.loads(outcome.record),
    )


class Worker(Closable, Generic[AnyStr]):
    """Iterate over it for the lines of its standard output, or wait for its result. Its output moves only
    meanwhile. Leaving a `with` block kills what still runs, and so does an exception during a wait."""

    def __init__(
        self, args: Sequence[str], streams: Streams, start: Callable[[object], object], check: bool
    ) -> None:
        self.args = args
        self._streams, self._check = streams, check
        self._lines: deque[bytes] = deque()
        self._unfinished_line = bytearray()
        self._ended = False
        self._result: Result[AnyStr] | None = None
        self._handle = Handle(native.cloche_worker_free, lambda _: streams.close())
        try:
            start(self._handle.target)
        except BaseException:
            self.close()
            raise

    def _read_pipe(self) -> bool:
        try:
            data = b"" if self._streams.pipe is None else os.read(self._streams.pipe, 1 << 16)
        except BlockingIOError:
            return False
        *lines, rest = data.split(b"\n")
        for line in lines:
            self._lines.append(bytes(self._unfinished_line) + line + b"\n")
            self._unfinished_line.clear()
        self._unfinished_line += rest
        return bool(data)

    def _run(self, to_the_end: bool) -> Steps[None]:
        """Or else until there is a line."""
        while not self._result and (to_the_end or not self._lines):
            with self._handle as worker:
                self._ended = self._ended or bool(call(native.cloche_poll, worker, 0))
                if self._read_pipe():
                    continue
                if self._ended:
                    return self._finish()
                own = native.cloche_worker_fd(worker)
            yield (own,) if self._streams.pipe is None else (own, self._streams.pipe)

    def _finish(self) -> None:
        if self._unfinished_line:
            self._lines.append(bytes(self._unfinished_line))
        self._result = read_result(
            self._handle, self.args, self._streams.take(STDOUT), self._streams.take(STDERR)
        )
        self.close()

    def _checked_result(self) -> Result[AnyStr]:
        assert self._result
        if self._lines:
            self._result = replace(self._result, stdout=self._streams.convert(b"".join(self._lines)))
            self._lines.clear()
        if self._result.reason == "timeout":
            raise TimeoutExpired(self._result)
        if self._check:
            self._result.check_returncode()
        return self._result

    def wait(self) -> Result[AnyStr]:
        """Its `stdout` has the lines that were not iterated over."""
        self._drive(self._run(to_the_end=True))
        return self._checked_result()

    async def wait_async(self) -> Result[AnyStr]:
        await self._drive_async(self._run(to_the_end=True))
        return self._checked_result()

    def __iter__(self) -> Iterator[AnyStr]:
        while self._lines or not self._result:
            self._drive(self._run(to_the_end=False))
            while self._lines:
                yield self._streams.convert(self._lines.popleft())
        self._checked_result()

    async def __aiter__(self) -> AsyncIterator[AnyStr]:
        while self._lines or not self._result:
            await self._drive_async(self._run(to_the_end=False))
            while self._lines:
                yield self._streams.convert(self._lines.popleft())
        self._checked_result()

    def terminate(self) -> None:
        """Sends TERM to the whole tree, and KILL after the grace period. Any thread may call it."""
        with suppress(RefusedError), self._handle:
            native.cloche_cancel(self._handle)

    def send_signal(self, number: int) -> None:
        with suppress(RefusedError), self._handle:
            native.cloche_signal(self._handle, int(number))

    def close(self) -> None:
        """Kills what still runs, and returns when it is gone."""
        self._handle.close()
