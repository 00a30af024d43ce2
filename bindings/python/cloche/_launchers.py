"""The three ways to start a worker: cold, from a pool, and in a lasting sandbox."""

import json
import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, overload

from ._capture import Capture, decode
from ._errors import RefusedError
from ._library import Handle, call, call_for_text, native
from ._options import Options, SandboxOptions
from ._result import Result
from ._spec import Command, Secrets, make_spec, words_of
from ._waiting import Closable, off_the_loop
from ._worker import STDERR, STDOUT, Streams, Worker

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _split_off_streams(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Gives the keywords that are long options, and those that come from subprocess."""
    long_options = dict(options)
    streams = {
        name: long_options.pop(name, None)
        for name in ["input", "stdin", "stdout", "stderr", "check", "capture_output"]
    }
    # A path is the option --stdin.
    if isinstance(streams["stdin"], (str, bytes, os.PathLike)):
        if streams["input"] is not None:
            raise RefusedError("give the worker either input, or a file as stdin")
        long_options["stdin"], streams["stdin"] = streams["stdin"], None
    return long_options, streams


class Launcher:
    """Each call takes the long options of `cloche run` as keywords, and `secrets`, `input`, `stdin`,
    `stdout`, `stderr`, `text` and `check`."""

    def _start(self, spec: Handle, secrets: Secrets, worker: object) -> None:
        call(native.cloche_spawn, spec, secrets.handle, worker)

    def _prepare(
        self, args: Command, text: bool, options: Options, streamed: bool
    ) -> Callable[[], Worker[Any]]:
        secrets, words = Secrets(options), words_of(args)
        long_options, wishes = _split_off_streams(options)

        def launch() -> Worker[Any]:
            spec = make_spec(words, secrets, long_options)
            streams = Streams(spec, text)

            def start(worker: object) -> None:
                streams.feed(wishes["input"], wishes["stdin"])
                if streamed and wishes["stdout"] is None:
                    streams.connect_pipe()
                else:
                    streams.connect(STDOUT, wishes["stdout"])
                streams.connect(STDERR, wishes["stderr"])
                self._start(spec, secrets, worker)

            try:
                return Worker(words, streams, start, bool(wishes["check"]))
            finally:
                spec.close()
                secrets.handle.close()

        return launch

    @overload
    def run(
        self, args: Command, *, text: Literal[False] = False, **options: "Unpack[Options]"
    ) -> Result[bytes]:
        ...

    @overload
    def run(self, args: Command, *, text: Literal[True], **options: "Unpack[Options]") -> Result[str]:
        ...

    def run(self, args: Command, *, text: bool = False, **options: "Unpack[Options]") -> Result[Any]:
        """Runs a worker to its end, as subprocess.run does, and captures its redacted output."""
        with self._prepare(args, text, options, streamed=False)() as worker:
            return worker.wait()

    @overload
    async def run_async(
        self, args: Command, *, text: Literal[False] = False, **options: "Unpack[Options]"
    ) -> Result[bytes]:
        ...

    @overload
    async def run_async(
        self, args: Command, *, text: Literal[True], **options: "Unpack[Options]"
    ) -> Result[str]:
        ...

    async def run_async(
        self, args: Command, *, text: bool = False, **options: "Unpack[Options]"
    ) -> Result[Any]:
        worker = await off_the_loop(self._prepare(args, text, options, streamed=False), Worker.close)
        return await worker.wait_async()

    @overload
    def spawn(
        self, args: Command, *, text: Literal[False] = False, **options: "Unpack[Options]"
    ) -> Worker[bytes]:
        ...

    @overload
    def spawn(self, args: Command, *, text: Literal[True], **options: "Unpack[Options]") -> Worker[str]:
        ...

    def spawn(self, args: Command, *, text: bool = False, **options: "Unpack[Options]") -> Worker[Any]:
        """Starts a worker whose output can be read as it comes."""
        return self._prepare(args, text, options, streamed=True)()

    @overload
    async def spawn_async(
        self, args: Command, *, text: Literal[False] = False, **options: "Unpack[Options]"
    ) -> Worker[bytes]:
        ...

    @overload
    async def spawn_async(
        self, args: Command, *, text: Literal[True], **options: "Unpack[Options]"
    ) -> Worker[str]:
        ...

    async def spawn_async(
        self, args: Command, *, text: bool = False, **options: "Unpack[Options]"
    ) -> Worker[Any]:
        return await off_the_loop(self._prepare(args, text, options, streamed=True), Worker.close)


class Pool(Launcher, Closable):
    """Gives each worker a fresh sandbox, and is faster once launches with the same view have come before."""

    def __init__(self) -> None:
        self._handle = Handle(native.cloche_pool_free, address=native.cloche_pool_new())

    def _start(self, spec: Handle, secrets: Secrets, worker: object) -> None:
        with self._handle as pool:
            call(native.cloche_pool_spawn, pool, spec, secrets.handle, worker)

    def close(self) -> None:
        """Its workers go on."""
        self._handle.close()


class Sandbox(Launcher, Closable):
    """One sandbox for many commands, which share its files, its loopback and its background processes."""

    def __init__(self, **options: "Unpack[SandboxOptions]") -> None:
        secrets = Secrets(options)
        spec = make_spec([], secrets, options)
        self._notices = notices = Capture()
        self._handle = Handle(native.cloche_sandbox_free, lambda _: notices.close())
        call(native.cloche_spec_connect, spec, STDERR, notices.fileno())
        call(native.cloche_sandbox_start, spec, secrets.handle, self._handle.target)

    def _start(self, spec: Handle, secrets: Secrets, worker: object) -> None:
        with self._handle as sandbox:
            call(native.cloche_sandbox_exec, sandbox, spec, worker)

    exec = Launcher.run
    exec_async = Launcher.run_async

    def notices(self) -> list[str]:
        """What Cloche has said about the sandbox since the last call, such as that it refused a host."""
        with self._handle as sandbox:
            call(native.cloche_sandbox_poll, sandbox, 0)
            return decode(self._notices.take()).splitlines()

    def close(self) -> None:
        """Kills all that runs in it, and returns when it is gone."""
        self._handle.close()


def plan(args: Command, *, text: bool = False, **options: "Unpack[Options]") -> dict[str, Any]:
    """Validates a launch and gives its `identity` and its `launch`, starting nothing."""
    secrets = Secrets(options)
    spec = make_spec(words_of(args), secrets, _split_off_streams(options)[0], for_plan=True)
    description: dict[str, Any] = json.loads(call_for_text(native.cloche_plan, spec))
    return description
