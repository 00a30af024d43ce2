"""Runs the library's steps to their end, on this thread or in an event loop.

The library never waits here: a *steps* generator yields the descriptors to wait for, and Python waits. So
Ctrl-C and a cancelled task are noticed at once, and the two forms of each call share all their code.
"""

import select
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from typing import TypeAlias, TypeVar

from ._errors import RefusedError
from ._library import Handle

Outcome = TypeVar("Outcome")
_Self = TypeVar("_Self")
Steps: TypeAlias = Generator[Sequence[int], None, Outcome]


def drive(steps: Steps[Outcome], alarm: int) -> Outcome:
    try:
        while True:
            poll = select.poll()
            for descriptor in *next(steps), alarm:
                poll.register(descriptor, select.POLLIN)
            poll.poll()
    except StopIteration as end:
        outcome: Outcome = end.value
        return outcome


async def drive_async(steps: Steps[Outcome], alarm: int, handle: Handle) -> Outcome:
    import asyncio  # Only here, since importing it takes as long as ten launches.

    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    # The loop gets a descriptor of this call's own. The worker's may be closed and their numbers used again
    # while we wait, which the loop would not notice.
    with select.epoll() as epoll:
        epoll.register(alarm, select.EPOLLIN)
        loop.add_reader(epoll, ready.set)
        try:
            while True:
                with handle.lock:
                    for descriptor in next(steps):
                        with suppress(FileExistsError):
                            epoll.register(descriptor, select.EPOLLIN)
                ready.clear()
                await ready.wait()
        except StopIteration as end:
            outcome: Outcome = end.value
            return outcome
        finally:
            loop.remove_reader(epoll)


async def off_the_loop(
    work: Callable[[], Outcome], undo: Callable[[Outcome], object] | None = None
) -> Outcome:
    """For a call that may take long, such as a launch that hashes its inputs. A thread cannot be
    interrupted, so a cancelled task waits for it, and undoes what it made."""
    import asyncio

    future = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        await asyncio.wait([future])
        if not future.exception() and undo:
            undo(future.result())
        raise


class Closable:
    """Closes at the end of a `with` or `async with` block, and when a wait is cut short, as by Ctrl-C. A call
    that is refused has changed nothing, and closes nothing."""

    _handle: Handle

    def close(self) -> None:
        raise NotImplementedError

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self: _Self) -> _Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await off_the_loop(self.close)

    def _drive(self, steps: Steps[Outcome]) -> Outcome:
        try:
            with self._handle.wait_alone() as alarm:
                return drive(steps, alarm)
        except RefusedError:
            raise
        except BaseException:
            self.close()
            raise

    async def _drive_async(self, steps: Steps[Outcome]) -> Outcome:
        try:
            with self._handle.wait_alone() as alarm:
                return await drive_async(steps, alarm, self._handle)
        except RefusedError:
            raise
        except BaseException:
            await off_the_loop(self.close)
            raise
