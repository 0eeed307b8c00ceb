"""`rootrun clean`: removing the worktrees that hold no unlanded work."""

from dataclasses import dataclass, field
from pathlib import Path

from rootrun.git.repo import Repo
from rootrun.project.run_lock import drain_lock
from rootrun.record.log import last_start
from rootrun.workspace.pool import Pool, registered


@dataclass
class Cleaned:
    removed: int = 0
    kept: list[Path] = field(default_factory=list)  # these hold a node's unlanded work
    running: list[str] = field(default_factory=list)  # graphs that were left alone


def remove_idle_worktrees(repo: Repo, graph: str | None) -> Cleaned:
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
                if not tree.label.holder:
                    pool.remove(tree)
                    cleaned.removed += 1
                elif tree.exists():  # one that has vanished is not mentioned, but its path stays reserved
                    cleaned.kept.append(tree.path)
            if not pool.worktrees:
                pool.remove_all()
    return cleaned
