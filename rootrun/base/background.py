"""A task that runs beside a block of code, and ends with it."""

from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager

import anyio


@asynccontextmanager
async def in_background(task: Callable[[], Coroutine[None, None, None]]) -> AsyncIterator[None]:
    """An error of either is raised as itself, since callers know how to report that but not a group."""
    try:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(task)
            yield
            tasks.cancel_scope.cancel()
    except ExceptionGroup as group:
        error = group.exceptions[0]
    else:
        return
    raise error
