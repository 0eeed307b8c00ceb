"""Provides workspaces on a cluster's workers. A person still gets a worktree on this machine."""

from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from rootrun.cluster.leases import Leases
from rootrun.cluster.link import Link
from rootrun.cluster.remote import RemoteWorkspace
from rootrun.cluster.unsaved_files import write_files
from rootrun.cluster.workers import Workers
from rootrun.errors import Fault, Lost, NeedsPerson
from rootrun.events import Acted
from rootrun.record.log import Log
from rootrun.workspace import Workspace
from rootrun.workspace.pool import Pool
from rootrun.workspace.provider import WorkspaceProvider
from rootrun.workspace.settings import WorkspaceSettings

MAX_LOSSES = 3


class ClusterProvider(WorkspaceProvider):
    def __init__(
        self, pool: Pool, settings: WorkspaceSettings, base: str, workers: Workers, log: Log
    ) -> None:
        super().__init__(pool, settings, base)
        self._workers, self._log = workers, log
        self._leases = Leases(log.folder, lambda ref: bool(pool.repo.ref(ref)))
        self._losses = Counter[str]()

    @asynccontextmanager
    async def acquire(self, ref: str, node: str = "", writes: Sequence[str] = ()) -> AsyncIterator[Workspace]:
        def show(doing: str) -> None:
            if node:
                self._log.append(Acted(node, doing))

        await self.pool.save_and_release([ref])  # a person may have edited it on this machine
        try:
            async with self._workers.slot(ref, self._leases, show) as link:
                show(f"on worker {link.name}")
                workspace = await self._take(link, ref)
                try:
                    yield workspace
                except NeedsPerson:
                    with suppress(NeedsPerson, OSError):  # the escalation matters more than these files
                        await self._fetch_unsaved(workspace, ref, writes)
                    raise
        except Lost as lost:
            self._losses[ref] += 1
            if self._losses[ref] % MAX_LOSSES:
                raise
            cause = f"{lost.cause} {MAX_LOSSES} workers were lost while running this node."
            raise Fault(f"{cause} Check whether it exhausts their memory.") from None

    async def _take_beside(self, ref: str, workspace: Workspace) -> Workspace:
        """It shares the node's slot. If each node waited for a second one, none might ever get it."""
        assert isinstance(workspace, RemoteWorkspace)
        return await self._take(workspace.link, ref)

    def release(self, ref: str) -> None:
        super().release(ref)
        self._leases.end(ref)

    async def _take(self, link: Link, ref: str) -> RemoteWorkspace:
        repo, leases = self.pool.repo, self._leases
        if leases.get(ref)[0] not in link.held:
            leases.begin(ref)
        (lease, work), ended = leases.get(ref), link.held - leases.live
        link.held = link.held - ended | {lease}
        path, intact = await link.ask("take", lease, work, ended)
        if not intact or work != repo.ref(ref):
            leases.set_work(ref, None)
        return RemoteWorkspace(link, repo, ref, path, leases)

    async def _fetch_unsaved(self, remote: RemoteWorkspace, ref: str, writes: Sequence[str]) -> None:
        if work := remote.work:
            files, unsaved = await remote.unsaved_files(writes)
            await (local := self.local(ref)).move(work)
            await write_files(local, files)
            if unsaved:
                remote.invalidate()  # or saving would fail on the worker again, whatever a person fixes here
