"""What a specialist is told about the work of other nodes: their hand-overs and their commits."""

from collections.abc import Collection

from rootrun.base.masking import mask_own
from rootrun.base.text import excerpt
from rootrun.node.context import NodeContext
from rootrun.node.tests_first import TEST_FILE

HANDOVER_CHARACTERS = 2000
FIRST_TURN_CHARACTERS = 12_000  # of diffs. A node that has not begun reads what it needs of the rest
RECENT_COMMITS = 10


def handovers(node: NodeContext) -> dict[str, str]:
    return {id: _handover(node, id) for id in node.view.graph.deps[node.id] if id in node.view.landed}


def what_landed(node: NodeContext, told: Collection[str]) -> str:
    """The commits that the node has not seen and must fit. Messages that are in `told` are left out."""
    if since := node.attempt.behind:
        return "\n".join(_commit_text(node, commit, told) for commit in _landed_meanwhile(node, since))
    if node.step != "implement" or node.attempt.stale or node.attempt.agents.get("specialist"):
        return ""
    texts, room = [], FIRST_TURN_CHARACTERS
    for commit in _waited_for(node):
        text = _commit_text(node, commit, told)
        texts.append(text if len(text) <= room else _commit_text(node, commit, told, with_diff=False))
        room -= len(texts[-1])
    return "\n".join(texts)


def _handover(node: NodeContext, id: str) -> str:
    """The commit message stands in for a hand-over that is missing, or that cannot be compared."""
    repo, attempt, commit = node.work.repo, node.log.state.nodes[id].attempt, node.view.landed[id]
    if attempt.handover and not attempt.handover_work:  # an older log does not name the snapshot
        return f"{attempt.handover}\n\nThe code may have changed since this was written."
    if not attempt.handover or attempt.handover_work not in repo.objects:
        return _message(node, commit)
    described = node.work.merger.move(attempt.handover_work, repo.parent(commit))[0]
    if not (paths := [path for path in repo.changed(commit, described) if not TEST_FILE.search(path)]):
        return attempt.handover
    if len(edits := mask_own(repo.diff(commit, described, paths))) > HANDOVER_CHARACTERS:
        return _message(node, commit)  # too much has changed for the hand-over to be trusted
    return f"{attempt.handover}\n\nThese edits were made after that was written, and outrank it:\n{edits}"


def _message(node: NodeContext, commit: str) -> str:
    return excerpt(node.work.repo.message(commit).partition("\nRootrun-Graph:")[0], HANDOVER_CHARACTERS)


def _commit_text(node: NodeContext, commit: str, told: Collection[str], with_diff: bool = True) -> str:
    """Another node's tests are often most of its diff, so those outside the write set are only named."""
    repo, message = node.work.repo, _message(node, commit)
    changed, mine = repo.changed(commit), node.view.graph.writes[node.id] | node.attempt.widened
    shown = [path for path in changed if with_diff and (mine.covers(path) or not TEST_FILE.search(path))]
    parts = [message.partition("\n")[0] if message in told else message.strip()]
    if shown:
        parts.append(repo.diff(commit, only=shown if len(shown) < len(changed) else None).rstrip())
    if named := sorted(set(changed) - set(shown)):
        parts.append(f"Changed, and not shown here: {excerpt(', '.join(named), 1000)}")
    return "\n\n".join(parts) + "\n"


def _landed_meanwhile(node: NodeContext, since: str) -> list[str]:
    """The commits of its ancestors, and of other nodes that changed its write set, oldest first."""
    repo, graph = node.work.repo, node.view.graph
    of_ancestors = node.landed_since(since, node.work.parent, graph.ancestors(node.id))
    commits = node.landed_since(since, node.work.parent, node.view.landed)
    return [commit for commit in commits if commit in of_ancestors or node.holds_any(repo.changed(commit))]


def _waited_for(node: NodeContext) -> list[str]:
    """The commits of its deps, and then those among the latest that changed its write set."""
    repo, landed = node.work.repo, node.view.landed
    commit, of_nodes = node.work.parent, set(landed.values())
    recent: list[str] = []
    while commit in of_nodes and commit != node.settings.base and len(recent) < RECENT_COMMITS:
        recent.append(commit)
        commit = repo.parent(commit)
    of_deps = [landed[id] for id in node.view.graph.deps[node.id] if id in landed]
    in_its_way = [commit for commit in reversed(recent) if node.holds_any(repo.changed(commit))]
    return list(dict.fromkeys(of_deps + in_its_way))
