"""A time limit that leaves out the time in which this process was stopped, as by Ctrl-Z."""

from collections.abc import Iterator
from contextlib import contextmanager

import anyio

TICK_SECONDS = 1.0


class Countdown:
    def __init__(self, seconds: float) -> None:
        self._left, self._paused = seconds, False

    async def cancel_at_zero(self, scope: anyio.CancelScope) -> None:
        while self._left > 0 or self._paused:
            await anyio.sleep(tick := TICK_SECONDS if self._paused else min(TICK_SECONDS, self._left))
            self._left -= 0 if self._paused else tick
        scope.cancel()

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._paused = True
        try:
            yield
        finally:
            self._paused = False
