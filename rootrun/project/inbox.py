"""Stopping a drain from another process.

The request is a file that the drain looks for. A signal would need a process id, which may have been reused,
or belong to another container.
"""

from pathlib import Path

import anyio

from rootrun.base.text import slug
from rootrun.errors import RootrunError
from rootrun.project.project import Project, is_running

POLL_SECONDS = 0.25
PATIENCE_SECONDS = 30


async def heed_stop(project: Project, scope: anyio.CancelScope) -> None:
    """For the drain: cancel the scope when asked."""
    request = _request(project)
    request.unlink(missing_ok=True)  # it was meant for an earlier drain
    while not request.exists():
        await anyio.sleep(POLL_SECONDS)
    scope.cancel()


async def stop(project: Project) -> None:
    """Returns once the drain has saved its work and ended."""
    name = project.graph.name
    if not is_running(project.repo, name):
        raise RootrunError(f"No drain of '{name}' is running.", "There is nothing to stop.")
    try:
        with anyio.fail_after(PATIENCE_SECONDS):
            while is_running(project.repo, name):
                _request(project).touch()
                await anyio.sleep(POLL_SECONDS / 2)
    except TimeoutError:
        hint = "It may still be saving. A council, or a drain from Python, must be stopped where it runs."
        raise RootrunError(f"'{name}' has not stopped in {PATIENCE_SECONDS} seconds.", hint) from None
    finally:
        _request(project).unlink(missing_ok=True)


def _request(project: Project) -> Path:
    return project.repo.folder / "locks" / f"{slug(project.graph.name)}.stop"
