"""What a person is asked to decide about a node: the question, the work, and the answers on offer."""

import hashlib
from dataclasses import dataclass
from typing import get_args

from rootrun.errors import RootrunError
from rootrun.project.answers import Action
from rootrun.project.project import Project
from rootrun.project.revision_diff import current_work
from rootrun.project.status import NodeStatus

_MEANINGS = {
    "approve": "This diff lands, and no other.",
    "amend": "The graph's file is changed as the planner proposes.",
    "retry": "The same step runs again. Fix the cause of its failure first.",
    "guide": "The specialist gets another round, with your guidance.",
    "accept": "The worktree goes to the hook as it stands, without another review.",
}
# Such a node has no failed step and no worktree: the question is about what a person did to its commit.
_MEANINGS_ABOUT_HISTORY = {
    "retry": "The change is made again, in a new commit.",
    "guide": "The change is made again, with your guidance.",
    "accept": "The branch stays as it is, and the node counts as done.",
}


@dataclass(frozen=True)
class Decision:
    work: str | None  # the snapshot that would land, with a person's edits
    offers: dict[str, str]  # each answer, and what it does
    identity: str  # changes whenever the question or the work does, and is empty if nothing is asked
    problem: str = ""  # why `work` lacks the edits in the worktree, if it does


def decision(project: Project, id: str, node: NodeStatus) -> Decision:
    try:
        work, problem = current_work(project, id, node), ""
    except RootrunError as error:
        work, problem = project.repo.ref(project.work_ref(id)), error.cause
    if not (offered := choices(node)):
        return Decision(work, {}, "")
    fingerprint, record = work and project.repo.fingerprint(work), node.record
    meanings = _MEANINGS | {"skip": what_goes_with(project, id)}
    if node.question:
        meanings |= _MEANINGS_ABOUT_HISTORY
    elif record.dropped or record.skipped:
        meanings |= {"retry": "The node comes back with its work, and so do the nodes that depend on it."}
    if also := what_comes_back(project, id):
        meanings = {
            answer: text if answer == "skip" else f"{text} {also}" for answer, text in meanings.items()
        }
    asked = record.turn, node.reason, record.proposal and record.proposal.digest, fingerprint
    identity = hashlib.sha256(ascii(asked).encode()).hexdigest()[:32]
    return Decision(work, {answer: meanings[answer] for answer in offered}, identity, problem)


def what_goes_with(project: Project, id: str) -> str:
    """What skipping or dropping a node or a parent does."""
    ids = project.graph.members.get(id, [id])
    others = [other for other in project.graph.with_dependants(ids) if other != id]
    more = f" and {len(others) - 20} more" if len(others) > 20 else ""
    also = f", and so {'is' if len(others) == 1 else 'are'} {', '.join(others[:20])}{more}" if others else ""
    return f"{id} is left out of the run{also}. The work is kept."


def what_comes_back(project: Project, id: str) -> str:
    """Asking for a node's work undoes the drops and skips of the nodes that it depends on."""
    records = project.log.state.nodes
    out = [other for other in project.graph.ancestors(id) if records[other].dropped or records[other].skipped]
    return f"This also brings back {', '.join(out)}, which {id} depends on, to be landed." if out else ""


def allowed(node: NodeStatus, answer: str) -> bool:
    escalation, proposal = node.record.escalation, node.record.proposal
    if node.question:
        return answer in get_args(Action)
    # An edit of its text answers a node, but until a drain has seen that, a person may answer otherwise.
    is_open = bool(escalation) and node.state in ("escalated", "pending")
    if answer == "approve":
        return is_open and bool(escalation and escalation.approval)
    if answer == "amend":
        return node.state == "escalated" and bool(proposal and proposal.diff)
    return is_open or node.record.dropped or (node.state == "skipped" and node.record.skipped)


def choices(node: NodeStatus) -> list[str]:
    """The answers to offer: those that are allowed, less those that would leave the node as it is."""
    if node.state == "pending" and node.record.escalation:
        return []
    attempt = node.record.attempt
    finding_stands = attempt.upheld and not (attempt.to_reconcile or attempt.recheck_due or attempt.unruled)
    futile = {"retry": finding_stands or allowed(node, "approve"), "skip": node.record.skipped}
    if node.record.dropped or node.question:
        stays = node.record.dropped and node.question
        futile = {"retry": bool(stays), "skip": node.record.dropped, "accept": not node.question}
    first = "accept" if node.edited else "approve"
    return [
        a
        for a in dict.fromkeys((first, "amend", *get_args(Action)))
        if allowed(node, a) and not futile.get(a)
    ]
