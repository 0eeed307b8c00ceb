"""Taking one node as far as it can go."""

from collections.abc import Callable
from contextlib import suppress

from rootrun import events as ev
from rootrun.agents.api.transcript import retire
from rootrun.drain.start import Run
from rootrun.errors import Fault, Lost, NeedsApproval, NeedsPerson
from rootrun.landing.lander import land
from rootrun.landing.train import Train
from rootrun.node.context import Job
from rootrun.node.review import review, rule
from rootrun.node.specialist import research, specialist_turn
from rootrun.workspace.provider import at_home, occupy

PREPARING = "preparing its worktree"


async def advance(run: Run, id: str, train: Train, free_slot: Callable[[], None]) -> None:
    """Returns when the node has landed, parked, escalated or lost its hold, or needs a slot again."""
    begin(run, id)
    run.project.log.append(ev.Entered(id, "active", PREPARING))
    try:
        with suppress(Lost):
            async with occupy(run, id) as workspace:
                job = Job(run, id, workspace)
                try:
                    if await _work(job):
                        free_slot()
                        await land(job, train)
                except NeedsPerson:
                    job.refuse_full_disk()
                    raise
                finally:
                    await job.save()
    except NeedsPerson as trouble:
        await _escalate(Job(run, id, at_home(run, run.project.work_ref(id))), trouble)


async def _escalate(job: Job, trouble: NeedsPerson) -> None:
    job.refuse_full_disk()
    with suppress(NeedsPerson):
        await job.restore()  # the person may edit it
    approval = trouble.fingerprint if isinstance(trouble, NeedsApproval) else ""
    fault = isinstance(trouble, Fault)
    job.log.append(ev.Escalated(job.id, str(trouble).strip(), job.workspace.path, approval, fault))


def begin(run: Run, id: str) -> None:
    """Record a new start: the node's first, one on changed text or reads, or one on a further commit."""
    log, node, stale = run.project.log, run.project.graph.nodes[id], run.stale.get(id)
    record, attempt, reads = log.state.nodes[id], log.state.nodes[id].attempt, run.reads.get(id, "")
    if record.landed:
        retire(log.transcripts(id))
    if attempt.carried:  # its staleness is judged once it is on the new base
        changed = (attempt.spec or attempt.carried.spec) != node.spec
    else:
        changed = (attempt.spec, attempt.reads, bool(attempt.stale)) != (node.spec, reads, bool(stale))
    if changed or record.landed:
        log.append(ev.Began(id, node.spec, node.text, stale.why if stale else "", reads))


async def _work(job: Job) -> bool:
    """The steps that need an agent. True when the change is ready to commit."""
    await job.bring_to_tip()
    while True:
        job.run.scheduler.widen(job.id, job.attempt.widened)
        step = job.step
        if job.id not in job.run.scheduler.holding or (job.ahead and step not in ("research", "implement")):
            return False
        if step != "commit":
            await job.restore()
        match step:
            case "research":
                job.log.append(ev.Entered(job.id, "active", step))
                job.log.append(await research(job))
            case "implement" | "catch-up" | "reconcile" | "fix":
                job.log.append(ev.Entered(job.id, "active", f"{step}, early" if job.ahead else step))
                job.log.append(await specialist_turn(job))
            case "review" | "recheck":
                job.log.append(ev.Entered(job.id, "reviewing", step))
                job.log.append(await review(job))
            case "rule":
                job.log.append(ev.Entered(job.id, "reviewing", step))
                job.log.append(await rule(job))
            case "escalate":
                raise NeedsPerson(_impasse(job))
            case "commit":
                return True


def _impasse(job: Job) -> str:
    if upheld := job.attempt.upheld:
        claims = " ".join(f"{d.finding.id}: {d.finding.claim}" for d in upheld)
        return f"A finding still stands after the specialist's one reply. {claims}"
    too = (
        " It is red on the untouched base too: mend that on the branch or by --onto, then --retry."
        if job.run.base_red
        else ""
    )
    return f"The hook is still red, and limits.fixes ({job.run.limits.fixes}) is used up.{too}"
