"""Ctrl-C, SIGTERM and a hang-up cancel a command's work, so that it saves and ends its processes."""

import signal
from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio

from rootrun.errors import Interrupted

T = TypeVar("T")


def until_signal(work: Callable[[], Awaitable[T]]) -> T:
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
                results.append(await work())
                tasks.cancel_scope.cancel()

    try:
        anyio.run(run)
    except ExceptionGroup as wrapped:
        raise wrapped.exceptions[0] from None
    if not results:
        raise Interrupted("Interrupted.", "What has finished is kept. Run the same command to continue.")
    return results[0]
