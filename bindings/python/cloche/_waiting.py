"""Runs the library's steps to their end, on this thread or in an event loop.

The library never waits here: a *steps* generator yields the descriptors to wait for, and Python waits. So
Ctrl-C and a cancelled task are noticed at once, and the two forms of each call share all their code.
"""

import select
from collections.abc import Callable, Generator, Sequence
from typing import TypeAlias, TypeVar

from ._errors import RefusedError

Outcome = TypeVar("Outcome")
_Self = TypeVar("_Self")
Steps: TypeAlias = Generator[Sequence[int], None, Outcome]


def drive(steps: Steps[Outcome]) -> Outcome:
    try:
        while True:
            poll = select.poll()
            for descriptor in next(steps):
                poll.register(descriptor, select.POLLIN)
            poll.poll()
    except StopIteration as end:
        outcome: Outcome = end.value
        return outcome


async def drive_async(steps: Steps[Outcome]) -> Outcome:
    import asyncio  # Only here, since importing it takes as long as ten launches.

    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    try:
        while True:
            descriptors = next(steps)
            try:
                for descriptor in descriptors:
                    loop.add_reader(descriptor, ready.set)
                await ready.wait()
            finally:
                ready.clear()
                for descriptor in descriptors:
                    loop.remove_reader(descriptor)
    except StopIteration as end:
        outcome: Outcome = end.value
        return outcome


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
            return drive(steps)
        except RefusedError:
            raise
        except BaseException:
            self.close()
            raise

    async def _drive_async(self, steps: Steps[Outcome]) -> Outcome:
        try:
            return await drive_async(steps)
        except RefusedError:
            raise
        except BaseException:
            await off_the_loop(self.close)
            raise
