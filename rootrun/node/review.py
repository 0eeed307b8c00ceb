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
    brief = await _brief(node)
    if attempt.upheld:
        brief.add("Upheld findings, with the replies", quoted(disputes_text(attempt.upheld)))
    if step == "recheck" and attempt.reviewed:
        edits = node.work.repo.diff(work, node.work.comparable(attempt.reviewed))
        brief.add("The edits since the review", await node.work.for_prompt("edits.diff", edits))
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
    brief = await _brief(node)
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


async def _brief(node: NodeContext) -> Brief:
    await node.work.workspace.prepare_read_only()
    brief = node.brief()
    if node.attempt.revised:
        brief.add("A revision", "The developer asked for a change. Does the work do what the guidance says?")
    if node.attempt.stale:
        lead = "The node has landed once already."
        brief.add("A follow-up", f"{lead} It is open again because {node.attempt.stale}.")
    if node.attempt.proof:
        brief.add("Its tests, on the old code", quoted(node.attempt.proof))
    if gated := node.attempt.last_gate:
        _add_gate_result(node, brief, gated)
    if node.attempt.unchanged:
        lead = "The specialist changed nothing, and claims that the repository already meets the acceptance."
        brief.add("The claim under review", lead, quoted(node.attempt.message))
        return brief
    if node.attempt.message:
        brief.add("The specialist's commit message", quoted(node.attempt.message))
    diff = node.work.repo.diff(node.work.snapshot)
    brief.add("The whole change", await node.work.for_prompt("change.diff", diff))
    return brief


def _add_gate_result(node: NodeContext, brief: Brief, gated: ev.Tried | ev.Gated) -> None:
    repo = node.work.repo
    is_same = gated.work in repo.objects and repo.tree(gated.work) == repo.tree(node.work.snapshot)
    since = "The files have not changed since." if is_same else "The files have changed since."
    said = {"green": "It passed.", "red": "It failed.", "rewrote": "It rewrote files."}[gated.result]
    output = quoted(excerpt(gated.output, 2000)) if gated.result == "red" else ""
    brief.add("The hook's latest run", f"{said} {since}", output)
