"""`drain --onto`: each commit of the old branch goes through the gate again, in order, on the new base."""

import re
from contextlib import nullcontext

from rootrun import events as ev
from rootrun.agents.api.transcript import retire
from rootrun.base.text import excerpt
from rootrun.drain.loop import Drain
from rootrun.drain.start import Run
from rootrun.errors import Undecided
from rootrun.graph.scheduler import Scheduler
from rootrun.project.staleness import to_carry
from rootrun.workspace.provider import at_home, vacate


async def carry(run: Run, wait: bool) -> bool:
    """False if it stopped at a node that needs a person. A node's commit is its specialist's to mend."""
    project, graph, records = run.project, run.project.graph, run.project.log.state.nodes
    carrying = project.log.state.carrying
    assert carrying

    def left_behind(id: str) -> bool:
        """A skip drops a commit only if it was an answer about that commit, and not about later work."""
        lifted = records[id].attempt.carried
        return records[id].skipped and lifted is not None and lifted.commit in carrying.commits

    for commit in to_carry(project):
        ours = project.branch.trailers(commit)
        if len(ours) != 1 or (id := ours[0]["Node"]) not in graph.nodes:
            await _carry_plain(run, commit)
            continue
        record, run.scheduler = records[id], Scheduler(graph, 1, graph.nodes.keys() - {id})
        if any(map(left_behind, (id, *graph.ancestors(id)))):
            continue
        if record.landed or not record.attempt.carried or record.attempt.carried.commit != commit:
            _lift(run, id, commit, ours[0])
        run.landed.pop(id, None)
        if halt := await Drain(run, wait).drain():
            raise halt
        if id not in run.landed and not record.skipped:
            return False
    project.log.append(ev.Carrying(carrying.onto, []))
    return True


def _lift(run: Run, id: str, commit: str, trailers: dict[str, str]) -> None:
    """Make a landed commit the node's work again, as reviewed and approved as it was."""
    project, repo = run.project, run.project.repo
    retire(project.log.transcripts(id))
    vacate(run, project.work_ref(id))
    repo.set_ref(project.work_ref(id), repo.snapshot(repo.tree(commit), repo.parent(commit), commit))
    message = re.sub(r"(?m)^Rootrun-\w+: .*\n?", "", repo.message(commit)).strip()
    was = repo.changed(commit), repo.fingerprint(commit)
    project.log.append(ev.Lifted(id, commit, message, trailers, *was, project.graph.nodes[id].spec))


async def _carry_plain(run: Run, commit: str) -> None:
    """A commit that is no single node's, such as a person's, has no specialist."""
    repo, branch, ref = run.project.repo, run.project.branch, f"{run.project.refs}/carried"
    tip, message = branch.tip(), f"{repo.message(commit).rstrip()}\n\n(cherry picked from commit {commit})\n"
    work, conflicts = run.merger.move(commit, tip)
    trouble = f"It conflicts in {', '.join(conflicts)}."
    if not conflicts:
        async with (
            run.crew.occupy(ref, lambda _: None) if run.crew else nullcontext(at_home(run, ref)) as place
        ):
            verdict = await place.commit(work, message)
        vacate(run, ref)
        run.project.log.append(ev.Notice(f"Gated {commit[:10]}, which is no node's commit, on the new base."))
        if verdict.green and branch.publish(
            await run.committer.commit(repo.tree(work), tip, message, commit), ""
        ):
            return
        trouble = f"The hook is not green on it:\n{excerpt(verdict.output, 3000)}"
    raise Undecided(
        f"The commit {commit[:10]} is no node's, and cannot be carried. {trouble}",
        f"On {branch.name}, run `git cherry-pick -x {commit}` and mend it; or drop it with "
        f"`git commit --allow-empty -m 'Drop {commit}'`. Then switch away, and drain.",
    )
