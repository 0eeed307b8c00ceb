"""The steps that judge a change: review, recheck and rule. Nothing that they do to the files is kept."""

from rootrun import events as ev
from rootrun.agents.turn import InvalidAnswer
from rootrun.base.text import excerpt, quoted
from rootrun.node.context import NodeContext, dispute_facts
from rootrun.node.subtasks import subtasks
from rootrun.roles.answers import Review, Rulings
from rootrun.roles.briefs import disputes_text
from rootrun.roles.prompting import Brief


async def review(node: NodeContext) -> ev.Reviewed:
    step, attempt, work = node.step, node.attempt, node.work.snapshot
    seen = attempt.reviewed if step == "recheck" else None
    brief = await _brief(node, seen)
    if attempt.upheld:
        brief.add("Upheld findings, with the replies", quoted(disputes_text(attempt.upheld)))
    if seen:
        brief.add("The edits since the review", await _edits_since(node, seen))
    facts = dispute_facts(attempt.upheld, attempt.upheld) if step == "recheck" or attempt.upheld else {}
    answer, agent = await node.ask("reviewer", brief, facts, Review)
    first = len(attempt.disputes) + 1
    for found in answer.findings:  # with no upheld finding to stand, whatever follows the reply is new
        found.new = attempt.rebutted and (found.new or not attempt.upheld)
    findings = [ev.Finding(f"F{n}", **found.model_dump()) for n, found in enumerate(answer.findings, first)]
    if outside := node.outside_writes(first + len(findings)):
        findings.append(outside)
    return ev.Reviewed(node.id, step, agent, work, findings)


async def rule(node: NodeContext) -> ev.Ruled:
    """The foreman is asked again about any finding that it leaves out."""
    unruled = node.attempt.unruled
    for dispute in unruled:
        if gate_files := node.policy.unnamed_gate_files(dispute.finding.strays):
            reason = f"Only a node that names it in its writes may change the gate: {', '.join(gate_files)}."
            return ev.Ruled(node.id, "rootrun", [ev.Ruling(dispute.finding.id, True, reason)])
    ids = [dispute.finding.id for dispute in unruled]

    async def check(answer: Rulings) -> None:
        ruled = [ruling.finding for ruling in answer.rulings if ruling.finding in ids]
        if not ruled or len(set(ruled)) < len(ruled):
            raise InvalidAnswer(f"Give one ruling for each of {', '.join(ids)}.")
        subtasks(node, [ruling for ruling in answer.rulings if ruling.finding in ids])

    earlier = [dispute for dispute in node.attempt.disputes.values() if dispute.ruling]
    seen = _last_ruled(node)
    update = f"## The edits since your last ruling\n\n{await _edits_since(node, seen)}" if seen else ""
    brief = await _brief(node, seen, update)
    if earlier:
        brief.add("Earlier findings, rulings and replies", quoted(disputes_text(earlier)))
    if added := node.view.graph.added:
        brief.add("Subtasks so far", quoted("\n\n".join(map(node.settings.briefs.node, added))))
    brief.add("Findings to rule on", quoted(disputes_text(unruled)))
    answer, agent = await node.ask("foreman", brief, dispute_facts(unruled, earlier), Rulings, check)
    given = [ruling for ruling in answer.rulings if ruling.finding in ids]
    rulings = [
        ev.Ruling(r.finding, r.uphold, r.reason, r.out_of_scope and not (r.uphold or r.subtask))
        for r in given
    ]
    return ev.Ruled(node.id, agent, rulings, subtasks(node, given))


async def _brief(node: NodeContext, seen: str | None, update: str = "") -> Brief:
    """A conversation that was shown the snapshot `seen` continues, and gets `update` for the whole change."""
    await node.work.workspace.prepare_read_only()
    brief = node.brief()
    if node.attempt.revised:
        brief.add("A revision", "The developer asked for a change. Does the work do what the guidance says?")
    if node.attempt.stale:
        lead = "The node has landed once already."
        brief.add("A follow-up", f"{lead} It is open again because {node.attempt.stale}.")
    if node.attempt.proof:
        brief.add_once("Its tests, on the old code", quoted(node.attempt.proof))
    if gated := node.attempt.last_gate:
        _add_gate_result(node, brief, gated)
    if node.attempt.unchanged:
        lead = "The specialist changed nothing, and claims that the repository already meets the acceptance."
        brief.add("The claim under review", lead, quoted(node.attempt.message))
        return brief
    if node.attempt.message:
        brief.add_once("The specialist's commit message", quoted(node.attempt.message))
    diff = node.work.repo.diff(node.work.snapshot)
    brief.continues = _version(node, seen) if seen else ""
    whole = await node.work.for_prompt("change.diff", diff)
    if seen:
        brief.add_once("The whole change", whole, known=brief.continues, instead=update)
    else:
        brief.add("The whole change", whole)
    brief.parts.append(_version(node, node.work.snapshot))
    return brief


def _version(node: NodeContext, snapshot: str) -> str:
    """This sentence is how a later step finds the conversation that has seen these files."""
    return f"The checkout is at version {node.work.repo.tree(snapshot)[:12]} of the change."


def _last_ruled(node: NodeContext) -> str | None:
    """The snapshot that the foreman last saw, unless it conflicts with what has landed since."""
    ruled, work = node.attempt.ruled, node.work
    if not ruled or ruled not in work.repo.objects:
        return None
    return None if work.merger.move(ruled, work.parent)[1] else ruled


async def _edits_since(node: NodeContext, seen: str) -> str:
    edits = node.work.repo.diff(node.work.snapshot, node.work.comparable(seen))
    return await node.work.for_prompt("edits.diff", edits)


def _add_gate_result(node: NodeContext, brief: Brief, gated: ev.Tried | ev.Gated) -> None:
    repo = node.work.repo
    is_same = gated.work in repo.objects and repo.tree(gated.work) == repo.tree(node.work.snapshot)
    since = "The files have not changed since." if is_same else "The files have changed since."
    said = {"green": "It passed.", "red": "It failed.", "rewrote": "It rewrote files."}[gated.result]
    output = quoted(excerpt(gated.output, 2000)) if gated.result == "red" else ""
    brief.add("The hook's latest run", f"{said} {since}", output)
