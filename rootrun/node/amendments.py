"""Changing the plan during a run: the foreman's subtasks, a person's nodes and the planner's amendments."""

import difflib
import hashlib
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rootrun import events as ev
from rootrun.agents.assignments import Assignments
from rootrun.agents.turn import InvalidAnswer, explain
from rootrun.base.text import slug
from rootrun.base.writeset import WriteSet
from rootrun.errors import FileError, NeedsPerson, RootrunError, suggest
from rootrun.graph.amend import amended
from rootrun.graph.deny import denied
from rootrun.graph.file import MAX_NODES, implied_by
from rootrun.graph.nodes import Node
from rootrun.node.context import Job
from rootrun.project.project import Project
from rootrun.roles.answers import Ruling
from rootrun.roles.planning import Amendment
from rootrun.roles.prompting import quoted


def subtasks(job: Job, rulings: Iterable[Ruling]) -> list[dict[str, Any]]:
    """The nodes that these rulings add, as a graph file would have them. May raise InvalidAnswer."""
    project, graph = job.run.project, job.run.project.graph
    taken = graph.nodes.keys() | graph.parents.keys()
    ids = (id for n in itertools.count(1) if (id := f"{job.id}.{n}") not in taken)
    added: list[dict[str, Any]] = []
    for ruling in rulings:
        if not ruling.subtask:
            continue
        if ruling.uphold:
            raise InvalidAnswer(f"{ruling.finding} is this node's to mend or else a subtask's, not both.")
        earlier = graph.added.keys() - project.log.state.added
        if job.attempt.carried or len(earlier) + len(added) >= job.run.limits.subtasks:
            raise InvalidAnswer("This run has no room for more subtasks. Uphold or dismiss the finding.")
        try:
            node = Node.model_validate({"id": next(ids), "deps": [job.id], **ruling.subtask.model_dump()})
        except ValidationError as error:
            raise InvalidAnswer(f"The subtask for {ruling.finding} is not valid: {explain(error)}") from None
        approve = job.node.approve or _is_denied(project, node)
        added.append(
            node.model_dump(mode="json", exclude_defaults=True)
            | {"approve": approve, "overlap": job.node.overlap}
        )
    return added


def add_node(project: Project, node: Node, origin: str = "") -> None:
    """A person's node, held to the rules of a graph file. A subtask has its origin's settings by default."""
    graph, agents = project.graph, project.config.agents
    ids = [*graph.nodes, *graph.parents]
    if origin:
        if node.deps:
            raise RootrunError("A subtask takes no deps.", f"It lands after '{origin}'. Or add a plain node.")
        own, like = node.model_dump(exclude_unset=True), graph.nodes[origin]
        inherited = like.model_dump(include={"specialist", "reviewer", "overlap"})
        node = Node.model_validate(
            inherited | own | {"deps": [origin], "approve": node.approve or like.approve}
        )
    if node.id in ids:
        raise RootrunError(f"Duplicate id '{node.id}'.", "Give each node its own id.")
    if len(ids) >= MAX_NODES:
        raise RootrunError(f"The graph has {MAX_NODES:,} nodes already.", "Start another graph.")
    for dep in node.deps:
        if dep not in ids:
            raise RootrunError(f"Node '{node.id}' depends on unknown node '{dep}'.", suggest(dep, ids))
    for name in filter(None, (node.specialist, node.reviewer)):
        if name not in agents:
            raise RootrunError(f"Unknown agent '{name}'.", suggest(name, agents))
    if node.specialist or node.reviewer:
        Assignments(project.config).cast(node.specialist, node.reviewer)  # refuses a pair of one family
    fields = node.model_dump(mode="json", exclude_defaults=True)
    project.log.append(ev.Added(fields | {"approve": node.approve or _is_denied(project, node)}, origin))


def _is_denied(project: Project, node: Node) -> bool:
    """No council has seen a node that is added, so one that reaches the deny list needs approval."""
    writes = [*node.writes, *implied_by(WriteSet(node.writes), project.config, project.layout)]
    return bool(denied(writes, project.config.deny, project.layout.tree))


async def propose_amendment(job: Job, blocked: str) -> None:
    """Record the planner's new version of the graph file. Only `resolve --amend` puts it in place."""
    project, proposal = job.run.project, proposal_file(job.run.project, job.id)
    before = project.load(project.graph.path)
    started = job.run.landed.keys() | job.run.stale.keys()

    async def check(answer: Amendment) -> None:
        touched = {node.id for node in answer.nodes} | set(answer.remove or ())
        if not touched:
            return
        if fixed := sorted(touched & (started | before.parents.keys())):
            raise InvalidAnswer(
                f"These have landed or hold other nodes, and cannot change: {', '.join(fixed)}."
            )
        if len(touched - before.nodes.keys()) > job.run.limits.subtasks:
            raise InvalidAnswer(f"An amendment may add {job.run.limits.subtasks} nodes at most.")
        nodes = [node.model_dump(exclude={"covers"}, exclude_none=True) for node in answer.nodes]
        proposal.parent.mkdir(parents=True, exist_ok=True)
        proposal.write_bytes(amended(before, nodes, answer.remove or ()))
        try:
            after = project.load(proposal)
        except FileError as error:
            raise InvalidAnswer(" ".join(f"{p.cause} {p.hint}" for p in error.problems)) from None
        if job.id in after.nodes and after.nodes[job.id].spec == job.node.spec:
            raise InvalidAnswer(f"Change or remove {job.id} too, or it would be blocked again.")
        if moved := [
            id for id, node in before.nodes.items() if id not in touched and after.nodes.get(id) != node
        ]:
            raise InvalidAnswer(f"Through an anchor, that would also change {', '.join(moved)}.")

    brief = job.run.briefs.step("amend", job.id, job.attempt)
    brief.add("Why its specialist is blocked", quoted(blocked))
    brief.add("Landed, and fixed", quoted(", ".join(sorted(started)) or "(none)"))
    await job.workspace.prepare_read_only()
    job.log.append(ev.Entered(job.id, "active", "amend"))
    try:
        answer = await job.ask("planner", brief, {"blocked": blocked}, Amendment, check, "amend")
    except NeedsPerson as trouble:
        return job.log.append(
            ev.Proposed(job.id, f"The planner could not propose anything. {trouble}", "", "")
        )
    files = [project.graph.path, proposal] if answer.nodes or answer.remove else []
    texts = [file.read_text("utf-8-sig", "replace").splitlines() for file in files]
    name = project.graph.path.name
    diff = "\n".join(difflib.unified_diff(texts[0], texts[1], name, name, lineterm="")) if texts else ""
    job.log.append(ev.Proposed(job.id, answer.reason, diff, digest(*files)))


def proposal_file(project: Project, id: str) -> Path:
    return project.folder / "amendments" / slug(id) / project.graph.path.name


def digest(*files: Path) -> str:
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()[:16]
