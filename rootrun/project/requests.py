"""What a person can ask of a run. The command line, the HTTP API and the Python API all call `submit`."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from rootrun import events as ev
from rootrun.agents.assignments import Assignments
from rootrun.base.text import slug
from rootrun.errors import RootrunError, suggest
from rootrun.graph.additions import needs_approval
from rootrun.graph.file import MAX_NODES
from rootrun.graph.nodes import Node
from rootrun.project.answers import Action, changed_since_read, record_answer, save_edits
from rootrun.project.decisions import allowed, decision
from rootrun.project.inbox import ask_to_stop
from rootrun.project.landings import Question
from rootrun.project.node_names import find_node
from rootrun.project.project import Project
from rootrun.project.revise_and_drop import drop, refuse_to_drop_what_must_stay, restore, revise
from rootrun.project.run_lock import is_running
from rootrun.project.status import Status, read_status

MAX_TEXT = 100_000  # characters of a revision

_SEE_STATUS = "Run `rootrun status GRAPH` to see which nodes need you, and what for."


@dataclass(frozen=True)
class Resolve:
    node: str
    action: Action
    guidance: str = ""


@dataclass(frozen=True)
class Approve:
    node: str
    fingerprint: str | None = None  # of the diff that the person has read


@dataclass(frozen=True)
class Amend:
    """Write the planner's amendment into the graph's file."""

    node: str


@dataclass(frozen=True)
class Revise:
    """Ask for a change to a node in any state. `node` may also be one of the branch's commits."""

    node: str
    text: str
    follow_up: bool = False  # add a commit, instead of replacing the one that has landed


@dataclass(frozen=True)
class Drop:
    """Stop a node and its dependants, and take their commits off the branch."""

    node: str


@dataclass(frozen=True)
class AddNode:
    node: Node
    origin: str = ""  # the node that it is a subtask of


class Stop:
    """End the running drain, as Ctrl-C would."""


Request = Resolve | Approve | Amend | Revise | Drop | AddNode | Stop


class InvalidRequest(RootrunError):
    """The request is wrong in itself, whatever state the run is in."""


async def submit(project: Project, request: Request, seen: str | None = None) -> None:
    """Record a request for the running or the next drain, or raise RootrunError with the reason not to.

    `seen` is the identity of the node's `Decision` as a person read it.
    """
    shown = None
    if seen is not None and isinstance(request, Resolve | Approve | Amend | Revise | Drop):
        id = find_node(project, request.node)
        if (now := decision(project, id, read_status(project).nodes[id])).identity != seen:
            raise changed_since_read(id)
        shown = now.work
    match request:
        case Resolve():
            await _resolve(project, request, shown)
        case Approve():
            await _approve(project, request)
        case Amend():
            _amend(project, find_node(project, request.node))
        case Revise():
            if not request.text.strip() or len(request.text) > MAX_TEXT:
                cause = f"A revision needs between 1 and {MAX_TEXT:,} characters."
                raise InvalidRequest(cause, "Say what should change.")
            await revise(project, request.node, request.text, request.follow_up)
        case Drop():
            drop(project, request.node)
        case AddNode():
            if read_status(project).to_replay:
                cause = "The run's commits are being replayed."
                raise RootrunError(cause, "Add the node once that has finished.")
            _add_node(project, request.node, request.origin)
        case Stop():
            if not is_running(project.repo, name := project.graph.name):
                raise RootrunError(f"No drain of '{name}' is running.", "There is nothing to stop.")
            await ask_to_stop(project)


def proposal_file(project: Project, id: str) -> Path:
    return project.folder / "amendments" / slug(id) / project.graph.path.name


def digest(*files: Path) -> str:
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()[:16]


async def _resolve(project: Project, request: Resolve, shown: str | None) -> None:
    id, action = find_node(project, request.node), request.action
    if action not in get_args(Action):
        raise InvalidRequest(f"'{action}' is not an answer.", suggest(action, get_args(Action)))
    if (action == "guide") != bool(request.guidance.strip()):
        if action == "guide":
            raise InvalidRequest("The guidance is blank.", "Write what the specialist should do.")
        raise InvalidRequest(f"`{action}` takes no guidance.", "Leave it out.")
    node = _require(project, id, action, "is {state}, so there is nothing to answer").nodes[id]
    if node.question or node.record.dropped:
        if action == "skip":
            return drop(project, id)
        if action == "guide":
            return await revise(project, id, request.guidance)
        if node.question:
            return await _settle(project, id, node.question, action)
        await restore(project, id)
    if action == "skip" and node.record.attempt.carried:  # its commit would not come back
        refuse_to_drop_what_must_stay(project, [id])
    if node.record.escalation or node.record.skipped:
        await record_answer(project, id, action, request.guidance, shown)


async def _settle(project: Project, id: str, question: Question, action: Action) -> None:
    """Answer a question about what a person has done to the node's commit."""
    if action == "retry":
        return await revise(project, id, "This change is no longer on the branch. Make it again.")
    await restore(project, id)
    landing = question.landing
    project.log.append(ev.Landed(id, landing.commit, landing.spec, landing.reads, inside=True))


async def _approve(project: Project, request: Approve) -> None:
    id = find_node(project, request.node)
    escalation = _require(project, id, "approve", "is not waiting for approval").nodes[id].record.escalation
    fingerprint = project.repo.fingerprint(str(await save_edits(project, id)))
    if not escalation or fingerprint != escalation.approval:
        hint = f"Send it to the hook with `{project.command('resolve', id, '--accept')}`, then approve it."
        raise RootrunError(f"The worktree of '{id}' has changed since the hook passed it.", hint)
    if request.fingerprint not in (None, fingerprint):
        cause = f"Node '{id}' now holds another diff than the one that you approved."
        raise RootrunError(cause, f"Read it with `{project.command('show', id)}`.")
    project.log.append(ev.Approved(id, fingerprint))


def _amend(project: Project, id: str) -> None:
    status = _require(project, id, "amend", "has no amendment to accept")
    file, proposed = project.graph.path, proposal_file(project, id)
    hint = f"Copy what you want from {proposed} by hand."
    if not (proposal := status.nodes[id].record.proposal) or digest(file, proposed) != proposal.digest:
        raise RootrunError(f"{file} has changed since the amendment was proposed.", hint)
    new = project.load(proposed).nodes
    for other in set(status.having("landed")) - project.graph.added.keys() - project.graph.left:
        if other not in new or new[other].spec != project.graph.nodes[other].spec:
            hint += " A landed node that you edit goes stale, and gets a follow-up commit."
            raise RootrunError(f"The amendment changes '{other}', which has landed since.", hint)
    project.log.append(ev.Amended(id))
    file.write_bytes(proposed.read_bytes())


def _add_node(project: Project, node: Node, origin: str) -> None:
    """The node must follow the rules of a graph file. A subtask has its origin's settings by default."""
    ids, agents = [*project.graph.nodes, *project.graph.parents], project.config.agents
    if origin:
        if node.deps:
            hint = f"It lands after '{origin}'. To choose deps, add a plain node."
            raise InvalidRequest("A subtask takes no deps.", hint)
        like = project.graph.nodes[project.known(origin)]
        inherited = like.model_dump(include={"specialist", "reviewer", "overlap"})
        fixed = {"deps": [origin], "approve": node.approve or like.approve}
        node = Node.model_validate(inherited | node.model_dump(exclude_unset=True) | fixed)
    if node.id in ids:
        raise InvalidRequest(f"Duplicate id '{node.id}'.", "Give each node its own id.")
    if len(ids) >= MAX_NODES:
        raise InvalidRequest(f"The graph has {MAX_NODES:,} nodes already.", "Start another graph.")
    for dep in (dep for dep in node.deps if dep not in ids):
        raise InvalidRequest(f"Node '{node.id}' depends on unknown node '{dep}'.", suggest(dep, ids))
    for name in (name for name in (node.specialist, node.reviewer) if name and name not in agents):
        raise InvalidRequest(f"Unknown agent '{name}'.", suggest(name, agents))
    try:
        if node.specialist or node.reviewer:
            Assignments(project.config).for_node(node.specialist, node.reviewer)
    except RootrunError as one_family:
        raise InvalidRequest(one_family.cause, one_family.hint) from None
    approve = {"approve": needs_approval(node, project.config, project.layout)}
    project.log.append(ev.Added(node.model_dump(mode="json", exclude_defaults=True) | approve, origin))


def _require(project: Project, id: str, answer: str, otherwise: str) -> Status:
    status = read_status(project)
    if not allowed(node := status.nodes[project.known(id)], answer):
        raise RootrunError(f"Node '{id}' {otherwise.format(state=node.state)}.", _SEE_STATUS)
    return status
