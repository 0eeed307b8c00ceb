"""Letting go of worktrees without losing what is in them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from rootrun.agents.api.transcript import forget_secrets
from rootrun.errors import NeedsPerson, RootrunError
from rootrun.git.repo import Repo
from rootrun.project.project import Project, drain_lock
from rootrun.record.log import last_start
from rootrun.workspace.local import snapshot
from rootrun.workspace.worktree import Pool, registered


@dataclass
class Cleaned:
    removed: int = 0
    kept: list[Path] = field(default_factory=list)  # these hold a node's unlanded work
    running: list[str] = field(default_factory=list)  # graphs that were left alone


async def release(project: Project, pool: Pool, ids: Iterable[str] | None = None) -> None:
    """Save these nodes' worktrees, or all, to their refs and return them to the pool."""
    holders = None if ids is None else {project.work_ref(id) for id in ids}
    for tree in [
        t for t in pool.worktrees if t.label.holder and (holders is None or t.label.holder in holders)
    ]:
        if tree.label.work and pool.held_by(str(tree.label.holder)):
            try:
                await snapshot(tree)
            except NeedsPerson as trouble:
                raise RootrunError(f"{tree.path}: {trouble}") from None
        pool.release(tree)


def tidy_after(project: Project, id: str) -> None:
    """Drop what a landed node no longer needs."""
    project.repo.delete_ref(project.work_ref(id))
    forget_secrets(project.log.transcripts(id))


def clean(repo: Repo, graph: str | None) -> Cleaned:
    """Remove the idle worktrees of one graph, or of all. Branches, saved work and logs stay."""
    cleaned = Cleaned()
    # A local cluster leaves its workers' clones, and may leave no worktree here.
    drained = {start.name for start in map(last_start, repo.folder.glob("runs/*")) if start}
    for name in [graph] if graph else sorted(drained | {tree.label.graph for tree in registered(repo)}):
        with drain_lock(repo, name) as ours:
            if not ours:
                cleaned.running.append(name)
                continue
            pool = Pool(repo, name)
            for tree in list(pool.worktrees):
                if tree.label.holder and pool.held_by(tree.label.holder):
                    cleaned.kept.append(tree.path)
                else:
                    pool.remove(tree)
                    cleaned.removed += 1
            if not pool.worktrees:
                pool.remove_all()
    return cleaned
