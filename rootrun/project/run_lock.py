"""The lock that lets only one drain work on a graph at a time."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from rootrun.base.text import slug
from rootrun.errors import RootrunError
from rootrun.git.repo import Repo
from rootrun.system.locks import is_locked, locked
from rootrun.system.process import shared_with_children


def drain_lock(repo: Repo, graph: str) -> AbstractContextManager[object]:
    """Yields a false value if another process has the lock. The short wait outlasts `is_running`."""
    return locked(lock_file(repo, graph), wait_seconds=1)


@contextmanager
def exclusive(repo: Repo, graph: str) -> Iterator[None]:
    with drain_lock(repo, graph) as ours:
        if not ours:
            cause = f"Another drain of '{graph}' is running."
            raise RootrunError(cause, "Watch it with `rootrun status GRAPH`, or stop it first.")
        with shared_with_children(lock_file(repo, graph, ".children")):
            yield


def is_running(repo: Repo, graph: str) -> bool:
    return is_locked(lock_file(repo, graph))


def lock_file(repo: Repo, graph: str, suffix: str = "") -> Path:
    return repo.folder / "locks" / f"{slug(graph)}{suffix}"
