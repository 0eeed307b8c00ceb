"""The specialist's steps: implement, catch-up, reconcile and fix, and the research that briefs it."""

from typing import Any

from rootrun import events as ev
from rootrun.agents.tools.project import Report
from rootrun.agents.turn import InvalidAnswer, TurnFailed
from rootrun.base.text import excerpt
from rootrun.errors import NeedsPerson
from rootrun.node.amendments import propose_amendment
from rootrun.node.context import Job, dispute_facts, shown
from rootrun.node.tests_first import TEST_FILE, prove
from rootrun.project.staleness import Stale
from rootrun.roles.answers import Work
from rootrun.roles.briefs import disputes_text, node_text
from rootrun.roles.prompting import Brief, quoted

HANDOVER_CHARACTERS = 2000


async def research(job: Job) -> ev.Researched:
    await job.workspace.prepare_read_only()
    answer = await job.ask("researcher", job.run.briefs.step("research", job.id, job.attempt), {}, Report)
    return ev.Researched(job.id, job.label("researcher"), answer.report)


async def specialist_turn(job: Job) -> ev.Answered:
    step, attempt = job.step, job.attempt
    brief, facts = await _brief(job)
    try:
        answer = await job.ask("specialist", brief, facts, Work, lambda a: _check(job, a))
    except TurnFailed:
        if not job.ahead:
            raise
        await job.save()
        answer = Work(status="wait")
    if answer.status == "blocked":
        if answer.plan_is_wrong and not attempt.carried and job.id not in job.run.project.graph.added:
            await propose_amendment(job, answer.message)
        raise NeedsPerson(f"The specialist is blocked: {answer.message}")
    if answer.status == "unchanged" and job.repo.changed(job.work):
        answer = Work(status="ready", replies=answer.replies)  # it can only mean that this step added nothing
    message = "" if answer.status == "wait" else answer.message.strip()
    if not message and attempt.unchanged == (answer.status == "unchanged"):
        message = attempt.message
    replies = [r for r in answer.replies or () if step == "reconcile" and r.finding in attempt.disputes]
    return ev.Answered(
        job.id,
        step,
        job.label("specialist"),
        answer.status,
        message,
        [ev.Reply(r.finding, r.action, r.note) for r in replies],
        recheck=step == "reconcile" or (step == "fix" and _fix_needs_recheck(job)),
        handover=excerpt(answer.handover.strip(), HANDOVER_CHARACTERS),
    )


async def _brief(job: Job) -> tuple[Brief, dict[str, Any]]:
    attempt, briefs, repo = job.attempt, job.run.briefs, job.repo
    brief = briefs.step(job.step, job.id, attempt)
    facts: dict[str, Any] = {}
    if attempt.brief and job.step == "implement":
        brief.add("A researcher's brief", quoted(excerpt(attempt.brief, 50_000)))
        facts["brief"] = attempt.brief
    if job.step == "implement" and (stale := job.run.stale.get(job.id)):
        await _add_staleness(job, brief, stale)
        facts["stale"] = stale.why
    if job.step in ("implement", "catch-up") and (handovers := _handovers(job)):
        brief.add("Hand-overs from its deps", *(quoted(f"{id}: {text}") for id, text in handovers.items()))
        facts["handovers"] = handovers
    if attempt.reread:
        lead = f"Others have changed {', '.join(job.node.reads)} since your last turn. Your work is kept."
        brief.add("What the node reads has changed", lead)
    if attempt.earlier_text:
        lead = "The node was edited after work on it began, and that work is kept. It used to read:"
        brief.add("The node has changed", lead, quoted(node_text(attempt.earlier_text)))
    if job.ahead:
        brief.add("Not landed yet", briefs.wording["early"], *map(briefs.node, job.ahead))
    ancestors = job.run.project.graph.ancestors(job.id) if attempt.behind else []
    if attempt.behind and (commits := job.landed_since(attempt.behind, repo.parent(job.work), ancestors)):
        landed = "\n".join(f"{repo.message(commit)}\n{repo.diff(commit)}" for commit in commits)
        brief.add("What has landed", await shown(job.workspace, "landed.diff", landed))
    if attempt.conflicts:
        brief.add("Conflicts", briefs.wording["conflicts"], quoted("\n".join(attempt.conflicts)))
        facts["conflicts"] = attempt.conflicts
    if job.step == "reconcile":
        brief.add("Upheld findings", quoted(disputes_text(attempt.upheld)))
        facts |= dispute_facts(attempt.upheld, attempt.upheld)
    if job.step == "fix" and attempt.red:
        brief.add("The hook's output", quoted(attempt.red.output))
        facts["gate_output"] = attempt.red.output or "The hook failed and printed nothing."
        if job.run.base_red:
            lead = "The hook also fails on the untouched base, with every file staged. There it says:"
            brief.add("The base is red too", lead, quoted(excerpt(job.run.base_red, 5000)))
    return brief, facts


async def _add_staleness(job: Job, brief: Brief, stale: Stale) -> None:
    repo, tip = job.repo, job.repo.parent(job.work)
    own = f"{repo.message(stale.commit)}\n{repo.diff(stale.commit)}"
    brief.add("The node is stale", job.run.briefs.wording["stale"], f"The cause: {stale.why}.")
    brief.add("Its earlier commit", await shown(job.workspace, "earlier.diff", own))
    redone = job.landed_since(stale.commit, tip, job.run.project.graph.ancestors(job.id))
    changes = [repo.diff(tip, job.run.base, stale.reads)] * bool(stale.reads) + list(map(repo.diff, redone))
    if changes:
        brief.add("What has changed", await shown(job.workspace, "changed.diff", "\n".join(changes)))


def _handovers(job: Job) -> dict[str, str]:
    """A specialist that left none has still left its commit message."""
    landed, records = job.run.landed, job.log.state.nodes
    return {
        id: records[id].attempt.handover
        or excerpt(job.repo.message(landed[id].commit).partition("\nRootrun-Graph:")[0], HANDOVER_CHARACTERS)
        for id in job.run.project.graph.deps[job.id]
        if id in landed
    }


async def _check(job: Job, answer: Work) -> None:
    await job.save()
    if answer.status == "blocked" or job.ahead:  # an early node is looked at after its catch-up
        return
    if answer.status == "wait":
        raise InvalidAnswer(
            "There is nothing to wait for: all deps have landed. Finish, or answer `blocked`."
        )
    if ignored := await job.workspace.left_out(job.node.writes):
        raise InvalidAnswer(
            f"Git ignores {', '.join(ignored)}, so it would be lost. Have .gitignore let it in, or delete it."
        )
    if answer.status == "ready" and not job.repo.changed(job.work):
        raise InvalidAnswer(
            "It says `ready`, but no file that git would commit has changed. "
            "Make the change, or answer `unchanged` or `blocked` and say why."
        )
    if marked := job.repo.marked(job.work, job.attempt.conflicts):
        raise InvalidAnswer(f"Conflict markers remain in {', '.join(marked)}.")
    if job.node.tests_first and job.step != "fix" and not job.attempt.carried and job.repo.changed(job.work):
        await prove(job)


def _fix_needs_recheck(job: Job) -> bool:
    """The specialist owns a red hook, unless its fix could be hiding the failure or is new ground."""
    assert job.attempt.red
    before = job.comparable(job.attempt.red.work)
    new_files = set(job.repo.changed(job.work, before)) - set(job.repo.changed(before))
    undone = not job.repo.changed(job.work)
    return undone or bool(new_files) or any(map(TEST_FILE.search, job.repo.shrunk(job.work, before)))
