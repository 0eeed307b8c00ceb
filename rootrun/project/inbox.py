"""How a running drain receives a person's requests.

Answers and new nodes are events in the log, which the drain loop polls. A request to stop is a file, because
a signal would need a process id, which may have been reused or may belong to another container.
"""

from pathlib import Path

import anyio

from rootrun.errors import RootrunError
from rootrun.project.project import Project
from rootrun.project.run_lock import is_running, lock_file

POLL_SECONDS = 0.25
STOP_SECONDS = 30


async def wait_for_stop(project: Project) -> None:
    _stop_file(project).unlink(missing_ok=True)  # it was meant for an earlier drain
    while not _stop_file(project).exists():
        await anyio.sleep(POLL_SECONDS)


async def ask_to_stop(project: Project) -> None:
    """Returns once the drain has saved its work and ended."""
    try:
        with anyio.fail_after(STOP_SECONDS):
            while is_running(project.repo, project.graph.name):
                _stop_file(project).touch()
                await anyio.sleep(POLL_SECONDS / 2)
    except TimeoutError:
        cause = f"The drain of '{project.graph.name}' has not stopped in {STOP_SECONDS} seconds."
        raise RootrunError(cause, "It may still be saving its work. Try again.") from None
    finally:
        _stop_file(project).unlink(missing_ok=True)


def _stop_file(project: Project) -> Path:
    return lock_file(project.repo, project.graph.name, ".stop")
