"""Moving a node's work to the tip of the branch, and deciding whether its specialist must catch up."""

from rootrun import events as ev
from rootrun.errors import RootrunError
from rootrun.node.context import NodeContext


async def move_to_tip(node: NodeContext, tip: str) -> None:
    work, repo = node.work, node.work.repo
    if repo.ref(work.ref):
        moved, conflicts = work.merger.move(work.snapshot, tip)
        if conflicts or _is_behind(node, tip):
            node.log.append(ev.Moved(node.id, work.parent, conflicts))
        # The change follows a file that has been renamed, which is no fault of its specialist's.
        renamed = set(repo.changed(moved)).difference(work.changed(), conflicts, node.attempt.widened)
        if outside := node.policy.outside(renamed):
            node.log.append(ev.Widened(node.id, outside))
    else:
        moved = repo.snapshot(repo.tree(tip), tip)
    failure = await work.workspace.move(moved) if moved != work.workspace.work else None
    # If the node has changes of its own, they may be the cause, and the gate will tell its specialist.
    if failure and not repo.changed(moved):
        work.workspace.invalidate()
        raise RootrunError(failure, "Correct `setup:` in the config, then run the same command.")


def _is_behind(node: NodeContext, tip: str) -> bool:
    if node.origin.replaces:
        return False
    repo, graph, since = node.work.repo, node.view.graph, node.work.parent
    # Others can change the write set only after the node let go of it, as when it waited for a person.
    if node.holds_any(changed := repo.changed(tip, since)):
        return True
    if node.attempt.accepted:
        return False
    if node.attempt.early and not node.ahead:
        return True
    # A dep whose commit was only replayed has a new id, but its files are as they were.
    paths = (
        path for commit in node.landed_since(since, tip, graph.deps[node.id]) for path in repo.changed(commit)
    )
    return not set(changed).isdisjoint(path for path in paths if not graph.hot.covers(path))
