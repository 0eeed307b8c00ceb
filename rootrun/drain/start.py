"""Starting or continuing a run. `plan_start` changes nothing, so whatever it refuses costs nothing."""

from dataclasses import dataclass

from rootrun.drain.replay import start_replay
from rootrun.errors import RootrunError
from rootrun.events import DrainStarted, Landed, Notice
from rootrun.git.branch import Landing
from rootrun.node.runner import tidy_after_landing
from rootrun.project.project import Project
from rootrun.project.replay_plan import ReplayPlan, plan_replay
from rootrun.project.staleness import BranchState, read_branch_state
from rootrun.workspace.pool import Pool


@dataclass(frozen=True)
class Start:
    fresh: bool
    base: str
    tip: str  # where the branch is before any replay
    moves_branch: bool  # to `tip`. Otherwise it is left alone, since a person may commit to it at any time
    landed: dict[str, Landing]
    replay: ReplayPlan | None
    nodes: list[str]  # those that may need an agent

    @property
    def builds_on(self) -> str:
        return self.replay.onto if self.replay else self.tip


def plan_start(project: Project, fresh: bool, onto: str | None) -> Start:
    if fresh and onto:
        cause = "--fresh and --onto cannot be used together."
        raise RootrunError(cause, "To start over on another base, set `base:` in the graph.")
    if fresh:
        project.reread(subtasks=False)
    else:
        project.log.refresh()
    project.branch.refuse_if_in_the_way()
    project.branch.refuse_if_checked_out()
    _refuse_other_branch(project, fresh)
    base, tip = _first_position(project) if fresh else _position(project)
    project.repo.fetch_files(base, tip)
    moves_branch = tip != project.repo.ref(project.branch.ref)
    branch = BranchState({}) if fresh else read_branch_state(project)
    new_base = _new_base(project, branch, tip, onto) if onto else None
    replay = plan_replay(project, base, tip, new_base) if new_base else None
    nodes = [id for id in project.graph.nodes if replay or branch.to_replay or id not in branch.landed]
    return Start(fresh, base, tip, moves_branch, branch.landed, replay, nodes)


async def record_start(project: Project, start: Start, pool: Pool, event: DrainStarted) -> None:
    repo, log = project.repo, project.log
    backup = await _back_up(project, pool) if start.fresh else None
    log.append(event)
    # An earlier drain may have been killed between moving the branch and tidying up after that.
    await pool.save_and_release({project.work_ref(id) for id in start.landed})
    for id in start.landed.keys() & log.state.nodes.keys():
        tidy_after_landing(project, id)
        if not log.state.nodes[id].landed:
            log.append(Landed(id, start.landed[id].commit))
    if start.moves_branch:
        repo.set_ref(project.branch.ref, start.tip)
    if backup:
        log.append(Notice(f"The old branch is kept as {backup}"))
    elif start.replay:
        log.append(Notice(start_replay(project, start.replay)))
    elif start.nodes and start.tip != start.base:
        head = repo.resolve("HEAD") or start.tip
        if head != start.tip and repo.contains(head, start.tip):
            merged = f"{project.branch.name} is merged, and HEAD has moved on, but the run has not."
            log.append(Notice(f"{merged} Add `--onto HEAD` to move it, or --fresh if this is a new graph."))


def _new_base(project: Project, branch: BranchState, tip: str, name: str) -> str | None:
    """None if the branch already contains it, so that the same command continues a replay."""
    if not (commit := project.repo.resolve(name)):
        raise RootrunError(f"--onto: '{name}' is not a commit.", "Name a branch, a tag or a commit.")
    if project.repo.contains(tip, commit):
        return None
    project.repo.fetch_files(commit)
    for id in branch.stale:
        skipped = any(project.log.state.nodes[n].skipped for n in (id, *project.graph.ancestors(id)))
        if project.repo.ref(project.work_ref(id)) and not skipped:
            cause = f"Node '{id}' has an unfinished follow-up, which --onto would replace."
            raise RootrunError(cause, "Drain without --onto until it has landed, or skip it.")
    return commit


def _refuse_other_branch(project: Project, fresh: bool) -> None:
    """With `branch:`, the graph can name a branch that holds a person's work, or stop naming its own."""
    repo, branch, earlier = project.repo, project.branch, project.log.state.drain
    if project.graph.branch and project.graph.base == branch.name:
        cause = f"{branch.name} cannot be both the graph's `base` and its `branch`."
        raise RootrunError(cause, "Give `branch:` a new name. You can merge it into the base afterwards.")
    used = earlier and (earlier.branch or f"rootrun/{project.graph.name}")
    if used == branch.name or not (used or project.graph.branch):
        return
    tip, base = repo.ref(branch.ref) or branch.fetched_tip(), _first_position(project)[0]
    if tip and any(map(branch.trailers, repo.history(tip, base))):
        return  # it was renamed along with the graph's, or this is a new clone
    if used and not fresh and any(record.commit for record in project.log.state.nodes.values()):
        hint = f"Rename it with `git branch -m {used} {branch.name}`, or start over with --fresh."
        raise RootrunError(f"This run's nodes landed on {used}, but its graph now names {branch.name}.", hint)
    # --fresh and --onto move the branch, so it must not be the only one that has a person's commit.
    others = (str(repo.ref(ref)) for ref in repo.refs("refs/heads/") if ref != branch.ref)
    if tip and not (repo.contains(base, tip) and any(repo.contains(other, tip) for other in others)):
        hint = f"Give `branch:` a new name. To build on those commits, also set `base: {branch.name}`."
        raise RootrunError(f"The branch {branch.name} has commits of its own, and is not this run's.", hint)


def _first_position(project: Project) -> tuple[str, str]:
    if base := project.repo.resolve(project.graph.base or "HEAD"):
        return base, base
    if project.graph.base:
        raise RootrunError(f"The graph's base '{project.graph.base}' is not a commit.", "Correct `base:`.")
    raise RootrunError("This repository has no commits.", "Make a first commit, with the gate in it.")


def _position(project: Project) -> tuple[str, str]:
    """The run's base and the branch's tip."""
    base, tip, landed, branch = project.base(), project.tip(), project.landed(), project.branch.name
    if landed and not tip:
        last = max(project.log.state.nodes.values(), key=lambda r: r.updated if r.commit else 0).commit
        hint = f"Restore it with `git branch {branch} {last and last[:12]}`, or start over with --fresh."
        raise RootrunError(f"The branch {branch}, where this run's nodes landed, is gone.", hint)
    if landed and not landed.keys() & project.graph.nodes.keys():
        hint = "Give this graph its own `name:`, or start over with --fresh, which keeps a backup."
        raise RootrunError(f"The branch {branch} belongs to a graph that shares no node with this one.", hint)
    # A drain that failed before any agent answered has not tied the run to its base.
    records = project.log.state.nodes.values()
    begun = any(record.attempt.implemented or (record.attempt.text and record.spend) for record in records)
    if not base or (project.log.state.drain and tip in (base, None) and not begun):
        return _first_position(project)
    return base, tip or base


async def _back_up(project: Project, pool: Pool) -> str | None:
    """For --fresh: move the old run's branch, work and log out of the way."""
    repo, backup = project.repo, project.new_backup()
    stamp, tip = backup.rpartition("/")[2], repo.ref(project.branch.ref)
    await pool.save_and_release()
    for ref in repo.refs(f"{project.refs}/work/"):
        repo.set_ref(f"{backup}-work/{ref.rpartition('/')[2]}", str(repo.ref(ref)))
        repo.delete_ref(ref)
    if tip:
        repo.set_ref(backup, tip)
    project.log.restart(project.folder.with_name(f"{project.folder.name}.{stamp}"))
    return backup if tip else None
