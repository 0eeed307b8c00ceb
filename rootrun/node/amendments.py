"""Asking the planner to change the graph, when a blocked specialist says that the plan is wrong."""

import difflib

from rootrun import events as ev
from rootrun.agents.turn import InvalidAnswer
from rootrun.base.text import quoted
from rootrun.errors import FileError, NeedsPerson
from rootrun.graph.amend import amended
from rootrun.node.context import NodeContext
from rootrun.project.project import Project
from rootrun.project.requests import digest, proposal_file
from rootrun.record.phases import Phase, entered
from rootrun.roles.planning import Amendment


async def propose_amendment(node: NodeContext, project: Project, blocked: str) -> None:
    """Record the planner's new version of the graph file. Only `resolve --amend` puts it in place."""
    if node.origin.replaces or node.id in node.view.graph.added:
        return  # the file cannot change a commit that is being replayed, or a node that is not in it
    proposal, before = proposal_file(project, node.id), project.load(project.graph.path)
    started = node.view.landed.keys() | node.view.stale.keys()

    async def check(answer: Amendment) -> None:
        touched = {draft.id for draft in answer.nodes} | set(answer.remove or ())
        if not touched:
            return
        if fixed := sorted(touched & (started | before.parents.keys())):
            raise InvalidAnswer(f"These have landed or are parents, and cannot change: {', '.join(fixed)}.")
        if len(touched - before.nodes.keys()) > node.settings.config.limits.subtasks:
            raise InvalidAnswer(f"An amendment may add {node.settings.config.limits.subtasks} nodes at most.")
        nodes = [draft.model_dump(exclude={"covers"}, exclude_none=True) for draft in answer.nodes]
        proposal.parent.mkdir(parents=True, exist_ok=True)
        proposal.write_bytes(amended(before, nodes, answer.remove or ()))
        try:
            after = project.load(proposal)
        except FileError as error:
            raise InvalidAnswer(" ".join(f"{p.cause} {p.hint}" for p in error.problems)) from None
        if node.id in after.nodes and after.nodes[node.id].spec == node.definition.spec:
            raise InvalidAnswer(f"Change or remove {node.id} too, or it would be blocked again.")
        untouched = (id for id in before.nodes if id not in touched)
        if moved := [id for id in untouched if after.nodes.get(id) != before.nodes[id]]:
            raise InvalidAnswer(f"Through an anchor, that would also change {', '.join(moved)}.")

    brief = node.brief("amend")
    brief.add("Why its specialist is blocked", quoted(blocked))
    brief.add("Landed, and fixed", quoted(", ".join(sorted(started)) or "(none)"))
    await node.work.workspace.prepare_read_only()
    node.log.append(entered(node.id, Phase.AMEND))
    try:
        answer, _ = await node.ask("planner", brief, {"blocked": blocked}, Amendment, check)
    except NeedsPerson as trouble:
        return node.log.append(ev.Proposed(node.id, f"The planner proposed nothing. {trouble}", "", ""))
    files = [project.graph.path, proposal] if answer.nodes or answer.remove else []
    texts = [file.read_text("utf-8-sig", "replace").splitlines() for file in files]
    name = project.graph.path.name
    diff = "\n".join(difflib.unified_diff(texts[0], texts[1], name, name, lineterm="")) if texts else ""
    node.log.append(ev.Proposed(node.id, answer.reason, diff, digest(*files)))
