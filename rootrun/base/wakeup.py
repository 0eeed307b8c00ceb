"""Letting tasks wait until something changes."""

import anyio


class Wakeup:
    """Like an event that can be set again: `notify` wakes the tasks that are waiting at that moment."""

    def __init__(self) -> None:
        self._event = anyio.Event()

    def notify(self) -> None:
        self._event.set()
        self._event = anyio.Event()

    async def wait(self) -> None:
        await self._event.wait()
