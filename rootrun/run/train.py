"""From a reviewed change to a landed commit: queue, gate, publish.

The three stages are apart so that gates can overlap. For now the queue admits one node at a time,
so the parent that a node is gated on is always the branch's tip.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from rootrun import events as ev
from rootrun.errors import NeedsPerson
from rootrun.git.branch import Landing
from rootrun.run.forbid import forbidden
from rootrun.run.job import Job
from rootrun.run.message import commit_message, note, trailers
from rootrun.text import excerpt
from rootrun.workspace import Verdict

MAX_REWRITES = 3


class Train:
    def __init__(self) -> None:
        self._turn = anyio.Lock()

    async def land(self, job: Job) -> None:
        """Returns when the node has landed, or when its record calls for some other step."""
        async with self._queued(job):
            rewrites = 0
            while verdict := await _gate(job):
                if verdict.green and await _publish(job, verdict):
                    return
                if job.attempt.red:
                    await _try_base(job)
                elif not verdict.green and (rewrites := rewrites + 1) > MAX_REWRITES:
                    raise NeedsPerson(f"The hook rewrote files on each of {rewrites} runs.\n{verdict.output}")

    @asynccontextmanager
    async def _queued(self, job: Job) -> AsyncIterator[None]:
        if self._turn.locked():
            job.log.append(ev.Entered(job.id, "gating", "queued for the hook"))
        async with self._turn:
            job.log.append(ev.Entered(job.id, "gating", "running the hook"))
            yield


async def _gate(job: Job) -> Verdict | None:
    """Run the hook on the tree that would land. None if the node is not fit for that."""
    if job.step != "commit":
        return None
    work = job.onto_tip()
    if job.step != "commit" or (strays := job.strays(work)):
        await job.workspace.move(work)
        if job.step == "commit":
            job.log.append(_about_strays(job, strays))
        return None
    if report := forbidden(job.repo, work, job.attempt.message, job.run.project.config.forbid):
        await job.workspace.move(work)
        job.log.append(ev.Gated(job.id, work, "red", report))
        return None
    verdict = await job.workspace.commit(work, commit_message(job))
    if not verdict.green:
        job.refuse_full_disk()
    if verdict.green:
        job.log.append(ev.Gated(job.id, work, "green", ""))
    else:
        job.log.append(
            ev.Gated(job.id, verdict.work, "red" if verdict.work == work else "rewrote", verdict.output)
        )
    return verdict


def _about_strays(job: Job, strays: list[str]) -> ev.Progress:
    if not job.attempt.accepted:
        return ev.Strayed(job.id, job.stray_finding(strays, len(job.attempt.disputes) + 1))
    if guarded := job.gate_files(strays):
        raise NeedsPerson(
            f"Accepting cannot widen a node to the gate's own files: {', '.join(guarded)}. "
            "Revert them in the worktree, or name them in the node's writes."
        )
    return ev.Widened(job.id, strays)


async def _publish(job: Job, verdict: Verdict) -> bool:
    message = verdict.message
    if trailers(job) not in message:  # a commit-msg hook may add to them, but they are the record of the run
        message += f"\n{trailers(job)}"
    tree, parent = job.repo.tree(verdict.work), job.repo.parent(verdict.work)
    with anyio.CancelScope(shield=True):
        if commit := await job.run.project.branch.publish(tree, parent, message, note(job)):
            job.run.landed[job.id] = Landing(commit, job.node.spec)
            job.log.append(ev.Landed(job.id, commit))
    return bool(commit)


async def _try_base(job: Job) -> None:
    """On the first red, find out whether the hook passes at all, before anyone pays for fixing it."""
    if job.run.base_red is not None:
        return
    job.log.append(ev.Acted(job.id, "trying the hook on the untouched base"))
    base = job.repo.all_staged(job.repo.parent(job.work))
    async with job.spare_checkout(base) as checkout:
        verdict = await checkout.commit(base, commit_message(job))
    passes = verdict.green or verdict.about_message or verdict.work != base
    job.run.base_red = "" if passes else verdict.output or "(no output)"
    if job.run.base_red:
        lead = "The hook is red on the untouched base too, with every file staged:"
        job.log.append(ev.Notice(f"{lead}\n{excerpt(job.run.base_red, 2000)}"))
