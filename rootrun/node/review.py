"""The steps that judge a change: review, recheck and rule. Nothing that they do to the files is kept."""

from rootrun import events as ev
from rootrun.agents.turn import InvalidAnswer
from rootrun.node.amendments import subtasks
from rootrun.node.context import Job, dispute_facts, shown
from rootrun.roles.answers import Review, Rulings
from rootrun.roles.briefs import disputes_text
from rootrun.roles.prompting import Brief, quoted


async def review(job: Job) -> ev.Reviewed:
    step, attempt, work = job.step, job.attempt, job.work
    brief = await _brief(job)
    if attempt.upheld:
        brief.add("Upheld findings, with the replies", quoted(disputes_text(attempt.upheld)))
    if step == "recheck" and attempt.reviewed:
        edits = job.repo.diff(work, job.comparable(attempt.reviewed))
        brief.add("The edits since the review", await shown(job.workspace, "edits.diff", edits))
    facts = dispute_facts(attempt.upheld, attempt.upheld) if step == "recheck" or attempt.upheld else {}
    answer = await job.ask("reviewer", brief, facts, Review)
    first = len(attempt.disputes) + 1
    findings = [ev.Finding(f"F{n}", **found.model_dump()) for n, found in enumerate(answer.findings, first)]
    if strays := job.strays(work):
        findings.append(job.stray_finding(strays, first + len(findings)))
    return ev.Reviewed(job.id, step, job.label("reviewer"), work, findings)


async def rule(job: Job) -> ev.Ruled:
    """The rulings that the foreman gives. Any finding that it passes over comes round again."""
    unruled = job.attempt.unruled
    for dispute in unruled:
        if guarded := job.gate_files(dispute.finding.strays):
            reason = f"Only a node that names it in its writes may change the gate: {', '.join(guarded)}."
            return ev.Ruled(job.id, "rootrun", [ev.Ruling(dispute.finding.id, True, reason)])
    ids = [dispute.finding.id for dispute in unruled]

    async def check(answer: Rulings) -> None:
        ruled = [ruling.finding for ruling in answer.rulings if ruling.finding in ids]
        if not ruled or len(set(ruled)) < len(ruled):
            raise InvalidAnswer(f"Give one ruling for each of {', '.join(ids)}.")
        subtasks(job, [ruling for ruling in answer.rulings if ruling.finding in ids])

    earlier = [dispute for dispute in job.attempt.disputes.values() if dispute.ruling]
    brief = await _brief(job)
    if earlier:
        brief.add("Earlier findings, rulings and replies", quoted(disputes_text(earlier)))
    if added := job.run.project.graph.added:
        brief.add("Subtasks so far", quoted("\n\n".join(map(job.run.briefs.node, added))))
    brief.add("Findings to rule on", quoted(disputes_text(unruled)))
    answer = await job.ask("foreman", brief, dispute_facts(unruled, earlier), Rulings, check)
    given = [ruling for ruling in answer.rulings if ruling.finding in ids]
    rulings = [ev.Ruling(ruling.finding, ruling.uphold, ruling.reason) for ruling in given]
    return ev.Ruled(job.id, job.label("foreman"), rulings, subtasks(job, given))


async def _brief(job: Job) -> Brief:
    await job.workspace.prepare_read_only()
    brief = job.run.briefs.step(job.step, job.id, job.attempt)
    if job.attempt.stale:
        brief.add(
            "A follow-up", f"The node has landed once already. It is open again because {job.attempt.stale}."
        )
    if job.attempt.proof:
        brief.add("Its tests, on the old code", quoted(job.attempt.proof))
    if job.attempt.unchanged:
        lead = "The specialist changed nothing, and claims that the repository already meets the acceptance."
        brief.add("The claim under review", lead, quoted(job.attempt.message))
        return brief
    if job.attempt.message:
        brief.add("The specialist's commit message", quoted(job.attempt.message))
    brief.add("The whole change", await shown(job.workspace, "change.diff", job.repo.diff(job.work)))
    return brief
