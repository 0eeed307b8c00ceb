"""Ctrl-C, SIGTERM and a hang-up cancel a command's work, so that it saves and ends its processes."""

import signal
from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio
from anyio.abc import TaskGroup

T = TypeVar("T")


class Interrupted(Exception):
    pass


def until_signal(work: Callable[[TaskGroup], Awaitable[T]]) -> T:
    """The work may start other tasks in the group, which end with it."""
    results: list[T] = []

    async def run() -> None:
        async def cancel_on_signal() -> None:
            await anext(signals)
            tasks.cancel_scope.cancel()

        # Under nohup a hang-up is ignored, and must stay so.
        hangup = [signal.SIGHUP] if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN else []
        with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, *hangup) as signals:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(cancel_on_signal)
                results.append(await work(tasks))
                tasks.cancel_scope.cancel()

    try:
        anyio.run(run)
    except ExceptionGroup as wrapped:
        raise wrapped.exceptions[0] from None
    if not results:
        raise Interrupted
    return results[0]
