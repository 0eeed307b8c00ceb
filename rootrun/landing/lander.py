"""From a reviewed change to a landed commit: one node's ride on the train."""

from rootrun import events as ev
from rootrun.base.text import excerpt
from rootrun.base.writeset import WriteSet
from rootrun.errors import NeedsApproval, NeedsPerson
from rootrun.git.branch import Landing
from rootrun.landing.forbid import forbidden
from rootrun.landing.train import Entry, Train
from rootrun.node.context import Job
from rootrun.node.message import commit_message, note, trailers
from rootrun.workspace import Verdict
from rootrun.workspace.hooks import checks_in

MAX_REWRITES = 3
QUEUED = "queued for the hook"


async def land(job: Job, train: Train) -> None:
    """Returns when the node has landed, or when its record calls for some other step."""
    with train.joined() as entry:
        while _fit(job):
            job.log.append(ev.Entered(job.id, "gating", QUEUED))
            if not (outcome := await _gate(job, train, entry)):
                continue
            gated, verdict = outcome
            rewrote = verdict.work != gated
            train.ran(entry, rewrote)
            if (
                rewrote
                and not (entry.rewrites or train.at_front(entry))
                and _keep_own(job, gated, verdict.work)
            ):
                await _not_green(job, entry, verdict, rewrote)
                continue
            if not verdict.green:
                train.promise(entry, job.repo.tree(job.repo.parent(gated)))  # the rest go on without it
            confirmed, tip = await train.confirmed(entry), job.run.project.branch.tip()
            if not confirmed or job.repo.tree(tip) != entry.on:
                job.log.append(ev.Gated(job.id, gated, "void", ""))
            elif not verdict.green:
                job.keep(job.repo.snapshot(job.repo.tree(verdict.work), tip, job.work))
                await _not_green(job, entry, verdict, rewrote)
            elif why := job.awaits_approval(verdict.work):
                job.keep(job.repo.snapshot(job.repo.tree(verdict.work), tip, job.work))
                job.log.append(ev.Gated(job.id, job.work, "green", "", _checks(verdict)))
                raise NeedsApproval(
                    f"It is green, and waits for your approval. {why}", job.repo.fingerprint(job.work)
                )
            elif await _publish(job, verdict, tip):
                return train.landed()


def _fit(job: Job) -> bool:
    """Whether the work may go to the gate."""
    while job.step == "commit" and (strays := job.strays(job.work)):
        job.log.append(_about_strays(job, strays))
        job.run.scheduler.widen(job.id, job.attempt.widened)
    return job.step == "commit" and job.id in job.run.scheduler.holding


async def _gate(job: Job, train: Train, entry: Entry) -> tuple[str, Verdict] | None:
    """The snapshot that would land, and the verdict on it. None if the prediction was no use."""
    tree, tip = await train.place(entry), job.run.project.branch.tip()
    parent = tip if tree == job.repo.tree(tip) else job.repo.snapshot(tree, tip)
    work, conflicts = job.run.merger.move(job.work, parent)
    if conflicts:
        train.promise(entry, tree)
        if await train.confirmed(entry):  # they are the specialist's only once the other side has landed
            job.keep(job.onto_tip())
        return None
    message = commit_message(job)
    with entry.scope:
        work, refusal = await _regenerate(job, work)
        refusal = refusal or forbidden(job.repo, work, job.attempt.message, job.run.project.config.forbid)
        if refusal:
            return work, Verdict(False, work, message, refusal, hook_ran=False)
        train.promise(entry, tree if job.awaits_approval(work) else job.repo.tree(work))
        job.log.append(ev.Entered(job.id, "gating", "running the hook"))
        return work, await job.workspace.commit(work, message)
    job.log.append(ev.Gated(job.id, work, "void", ""))
    return None


async def _not_green(job: Job, entry: Entry, verdict: Verdict, rewrote: bool) -> None:
    job.refuse_full_disk()
    job.log.append(
        ev.Gated(job.id, job.work, "rewrote" if rewrote else "red", verdict.output, _checks(verdict))
    )
    entry.rewrites += rewrote
    if entry.rewrites > MAX_REWRITES:
        raise NeedsPerson(f"The hook rewrote files on each of {entry.rewrites} runs.\n{verdict.output}")
    if not rewrote and verdict.hook_ran:
        await _try_base(job)


def _checks(verdict: Verdict) -> dict[str, bool]:
    if not verdict.hook_ran:
        return {"forbid or regenerate": False}
    passed = verdict.green or verdict.about_message
    return (checks_in(verdict.output) or {"pre-commit": passed}) | (
        {"commit-msg": False} if verdict.about_message else {}
    )


async def _regenerate(job: Job, work: str) -> tuple[str, str | None]:
    """The snapshot with its generated files made afresh, and the output of a command that failed."""
    rules = {path: rule.regenerate for path, rule in job.run.project.config.merge.items() if rule.regenerate}
    if not rules:
        return work, None
    after, failure = await job.workspace.regenerate(work, list(dict.fromkeys(rules.values())))
    paths = [path for path in job.repo.changed(after, work) if WriteSet(rules).covers(path)]
    if failure or not paths:
        return work, failure
    if guarded := job.gate_files(paths):
        raise NeedsPerson(f"`merge` would regenerate the gate's own files: {', '.join(guarded)}.")
    tree = job.repo.tree(job.run.merger.part(after, work, paths))
    return job.repo.snapshot(tree, job.repo.parent(work), work), None


def _keep_own(job: Job, gated: str, rewritten: str) -> bool:
    """Before a prediction is known to hold, only rewrites of the node's own files are its to keep."""
    own = set(job.repo.changed(rewritten, gated)).intersection(job.repo.changed(job.work))
    work, conflicts = job.run.merger.move(job.run.merger.part(rewritten, gated, own), job.work)
    if conflicts or job.repo.tree(work) == job.repo.tree(job.work):
        return False
    job.keep(job.repo.snapshot(job.repo.tree(work), job.repo.parent(job.work), job.work))
    return True


def _about_strays(job: Job, strays: list[str]) -> ev.Progress:
    if not job.attempt.accepted:
        return ev.Strayed(job.id, job.stray_finding(strays, len(job.attempt.disputes) + 1))
    if guarded := job.gate_files(strays):
        raise NeedsPerson(
            f"Accepting cannot widen a node to the gate's own files: {', '.join(guarded)}. "
            "Revert them in the worktree, or name them in the node's writes."
        )
    return ev.Widened(job.id, strays)


async def _publish(job: Job, verdict: Verdict, tip: str) -> bool:
    job.log.append(ev.Gated(job.id, verdict.work, "green", "", _checks(verdict)))
    message = verdict.message
    if trailers(job) not in message:  # a commit-msg hook may add to them, but they are the record of the run
        message += f"\n{trailers(job)}"
    commit = await job.run.committer.commit(job.repo.tree(verdict.work), tip, message)
    if not job.run.project.branch.publish(commit, note(job)):
        return False
    job.run.landed[job.id] = Landing(commit, job.node.spec)
    job.log.append(ev.Landed(job.id, commit))
    return True


async def _try_base(job: Job) -> None:
    """On the first red, find out whether the hook passes at all, before anyone pays for fixing it."""
    if job.run.base_red is not None:
        return
    job.log.append(ev.Acted(job.id, "trying the hook on the untouched base"))
    base = job.repo.all_staged(job.repo.parent(job.work))
    verdict = await job.workspace.commit(base, commit_message(job))
    passes = verdict.green or verdict.about_message or verdict.work != base
    job.run.base_red = "" if passes else verdict.output or "(no output)"
    if job.run.base_red:
        lead = "The hook is red on the untouched base too, with every file staged:"
        job.log.append(ev.Notice(f"{lead}\n{excerpt(job.run.base_red, 2000)}"))
