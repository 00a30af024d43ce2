"""Requests to a protocol worker."""

import ctypes
import json
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ._errors import RefusedError
from ._library import Answer, Handle, call, native
from ._options import SessionOptions
from ._result import Result
from ._spec import Command, Secrets, encode, make_spec, words_of
from ._waiting import Closable, Steps
from ._worker import STDERR, STDOUT, Streams, read_result

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Session(Closable):
    """A conversation with one worker. It takes the options of `cloche session`, and `secrets`, `stdout` and
    `stderr`. The worker starts at once, and the first request waits for its `hello`."""

    def __init__(self, args: Command, *, role: str = "worker", **options: "Unpack[SessionOptions]") -> None:
        secrets, self.args = Secrets(options), words_of(args)
        stdout, stderr = options.pop("stdout", None), options.pop("stderr", None)
        spec = make_spec(self.args, secrets, options)
        self._streams = streams = Streams(spec, text=True)
        self._handle = Handle(native.cloche_session_free, lambda _: streams.close())
        self._greeted = False
        streams.connect(STDOUT, stdout)
        streams.connect(STDERR, stderr)
        call(native.cloche_session_start, spec, secrets.handle, encode(role, "role"), self._handle.target)
        self.result: Result[str] | None = None  # once the worker has ended

    def _finish_turn(self) -> Steps[Any]:
        answer = ctypes.POINTER(Answer)()
        while True:
            with self._handle as session:
                if call(native.cloche_session_poll, session, 0, ctypes.byref(answer)):
                    return json.loads(answer.contents.json) if answer else None
                descriptor = native.cloche_session_fd(session)
            yield (descriptor,)

    def _take_turn(self, begin: Any, *arguments: object) -> Steps[Any]:
        if not self._greeted:
            yield from self._finish_turn()
            self._greeted = True
        with self._handle as session:
            call(begin, session, *arguments)
        return (yield from self._finish_turn())

    def _request(self, method: str, fields: dict[str, Any]) -> Steps[dict[str, Any]]:
        line = json.dumps({"method": method, **fields}, allow_nan=False, ensure_ascii=False).encode()
        return self._take_turn(native.cloche_session_send, line, ctypes.c_size_t(len(line)))

    def request(self, method: str, /, **fields: Any) -> dict[str, Any]:
        """The redacted answer. One whose `ok` is false leaves the session usable."""
        return self._drive(self._request(method, fields))

    async def request_async(self, method: str, /, **fields: Any) -> dict[str, Any]:
        return await self._drive_async(self._request(method, fields))

    def shutdown(self) -> Result[str]:
        """Asks the worker to end, and waits for that."""
        self._drive(self._take_turn(native.cloche_session_shutdown))
        self.close()
        assert self.result
        return self.result

    async def shutdown_async(self) -> Result[str]:
        await self._drive_async(self._take_turn(native.cloche_session_shutdown))
        self.close()
        assert self.result
        return self.result

    def close(self) -> None:
        """Kills what still runs."""
        with suppress(RefusedError), self._handle as session:
            worker = ctypes.c_void_p(native.cloche_session_worker(session))
            if native.cloche_worker_result(worker):
                self.result = read_result(
                    worker, self.args, self._streams.take(STDOUT), self._streams.take(STDERR)
                )
        self._handle.close()
