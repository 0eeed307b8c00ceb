"""`drain --onto`: each commit of the old branch goes through the gate again, in order, on the new base."""

from rootrun import events as ev
from rootrun.agents.transcripts import archive
from rootrun.base.text import excerpt, plural
from rootrun.errors import Undecided
from rootrun.git import trailers
from rootrun.landing.lander import Candidate, Conflicted, Published
from rootrun.node.runner import NodeRunner
from rootrun.project.project import Project
from rootrun.project.replay_plan import ReplayPlan, remaining_picks
from rootrun.workspace.provider import WorkspaceProvider


def start_replay(project: Project, plan: ReplayPlan) -> str:
    """In this order, a kill at any point leaves either the old branch or a replay that can continue."""
    project.repo.set_ref(backup := project.new_backup(), project.branch.tip())
    project.log.append(ev.Carrying(plan.onto, [pick.commit for pick in plan.picks]))
    project.repo.set_ref(project.branch.ref, plan.onto)
    commits = plural(len(plan.picks), "commit")
    return f"Replaying {commits} onto {plan.onto[:10]}. The old branch is kept as {backup}"


async def replay(project: Project, stored: ev.Carrying, runner: NodeRunner) -> bool:
    """Returns False if it stopped at a node that needs a person.

    No agent is called unless a node's commit conflicts or fails the hook. Then its specialist fixes it.
    """
    records = project.log.state.nodes

    def was_skipped(id: str) -> bool:
        """A skip drops a commit only if it was an answer about that commit, and not about later work."""
        lifted = records[id].attempt.carried
        return records[id].skipped and lifted is not None and lifted.commit in stored.commits

    for pick in remaining_picks(project):
        if not (id := pick.node):
            await _replay_plain(project, stored, pick.commit, runner)
        elif not any(map(was_skipped, (id, *project.graph.ancestors(id)))):
            lifted = records[id].attempt.carried
            if records[id].landed or not lifted or lifted.commit != pick.commit:
                _reopen(project, id, pick.commit, runner.workspaces)
            runner.begin(id)  # editing the text of an escalated node counts as answering it
            while not (records[id].landed or records[id].escalation or records[id].skipped):
                _refuse_if_given_up(project, stored)
                await runner.run(id, replaying=True)
            if records[id].escalation:
                return False
    project.log.append(ev.Carrying(stored.onto, []))
    return True


def _refuse_if_given_up(project: Project, stored: ev.Carrying) -> None:
    if not project.repo.contains(project.branch.tip(), stored.onto):
        cause = f"Someone has moved {project.branch.name} off the new base, so the replay has stopped."
        raise Undecided(cause, "Drain again to continue from there, or with --onto to start a new replay.")


def _reopen(project: Project, id: str, commit: str, workspaces: WorkspaceProvider) -> None:
    """Make a landed commit the node's work again, with the review and the approval that it had."""
    repo, ref = project.repo, project.work_ref(id)
    archive(project.log.transcripts(id))
    workspaces.release(ref)
    repo.set_ref(ref, repo.snapshot(repo.tree(commit), repo.parent(commit), commit))
    message = trailers.strip(repo.message(commit)), project.branch.trailers(commit)[0]
    diff = repo.changed(commit), repo.fingerprint(commit)
    project.log.append(ev.Lifted(id, commit, *message, *diff, project.graph.nodes[id].spec))


async def _replay_plain(project: Project, stored: ev.Carrying, commit: str, runner: NodeRunner) -> None:
    """Replay a commit that has no specialist, such as a person's."""
    message = trailers.add(project.repo.message(commit), f"(cherry picked from commit {commit})")
    lander, workspaces, ref, outcome = runner.lander, runner.workspaces, f"{project.refs}/carried", None
    async with workspaces.acquire(ref) as workspace:
        with lander.train.joined() as entry:
            while not outcome:
                _refuse_if_given_up(project, stored)
                outcome = await lander.land(Candidate(commit, message, author_of=commit), workspace, entry)
    workspaces.release(ref)
    if isinstance(outcome, Published):
        return project.log.append(ev.Notice(f"Commit {commit[:10]} passed the gate on the new base."))
    if isinstance(outcome, Conflicted):
        trouble = f"It conflicts in {', '.join(outcome.paths)}."
    else:
        trouble = f"It does not pass the hook:\n{excerpt(outcome.output, 3000)}"
    cause = f"Cannot replay commit {commit[:10]}. It is not a single node's, so no agent can fix it."
    hint = f"On {project.branch.name}, run `git cherry-pick -x {commit}` and fix it, or drop it with "
    hint += f"`git commit --allow-empty -m 'Drop {commit}'`. Then switch to another branch, and drain again."
    raise Undecided(f"{cause} {trouble}", hint)
