"""The clock for the log's timestamps and for waiting on a vendor. A test can supply a faster one."""

import time

import anyio


class Clock:
    def now(self) -> float:
        return time.time()

    async def sleep_until(self, moment: float) -> None:
        while (left := moment - self.now()) > 0:
            await anyio.sleep(min(left, 30))  # the event loop's own clock stops while a laptop sleeps
