"""Provides workspaces on this machine. cluster/provider.py extends it to provide them on workers."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from rootrun.workspace import Workspace
from rootrun.workspace.local import LocalWorkspace
from rootrun.workspace.pool import Pool
from rootrun.workspace.settings import WorkspaceSettings

_BESIDE = ".gate"


class WorkspaceProvider:
    """A workspace belongs to the ref that keeps its work, from the first `acquire` until `release`."""

    def __init__(self, pool: Pool, settings: WorkspaceSettings, base: str) -> None:
        self.pool = pool
        self._settings = settings
        self._base = base

    @asynccontextmanager
    async def acquire(self, ref: str, node: str = "", writes: Sequence[str] = ()) -> AsyncIterator[Workspace]:
        """If the block raises Lost, the caller should start the node again, as it would after a kill."""
        yield self.local(ref)

    @asynccontextmanager
    async def beside(self, ref: str, workspace: Workspace) -> AsyncIterator[Workspace]:
        """A worktree for a hook that runs while the ref's agent works, so that neither disturbs the other."""
        try:
            yield await self._take_beside(f"{ref}{_BESIDE}", workspace)
        finally:
            self.release(f"{ref}{_BESIDE}")

    async def _take_beside(self, ref: str, workspace: Workspace) -> Workspace:
        return self.local(ref)

    def local(self, ref: str) -> LocalWorkspace:
        """A worktree on this machine, where a person can edit it."""
        return LocalWorkspace(self.pool.take(ref, self._base), self._settings)

    def release(self, ref: str) -> None:
        """Return the ref's worktree to the pool, when its files are no longer needed."""
        for tree in (*self.pool.given_to(ref), *self.pool.given_to(f"{ref}{_BESIDE}")):  # a kill leaves both
            self.pool.release(tree)
