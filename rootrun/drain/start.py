"""Starting or continuing a run. `plan_start` changes nothing, so whatever it refuses costs nothing."""

from dataclasses import dataclass

from rootrun.errors import RootrunError
from rootrun.events import DrainStarted, Notice
from rootrun.project.picks import dropped_nodes
from rootrun.project.project import Project
from rootrun.project.remote_copy import RemoteCopy, unseen_remote_work
from rootrun.project.staleness import BranchState, read_branch_state
from rootrun.workspace.pool import Pool


@dataclass(frozen=True)
class Start:
    fresh: bool
    base: str
    tip: str  # where the branch is before any replay
    moves_branch: bool  # to `tip`. Otherwise it is left alone, since a person may commit to it at any time
    onto: str | None  # the new base, if the branch is to be replayed on one
    nodes: list[str]  # those that may need an agent
    remote: RemoteCopy | None

    @property
    def builds_on(self) -> str:
        return self.onto or self.tip


def plan_start(project: Project, fresh: bool, onto: str | None, only: list[str]) -> Start:
    if fresh and onto:
        cause = "--fresh and --onto cannot be used together."
        raise RootrunError(cause, "To start over on another base, set `base:` in the graph.")
    if fresh:
        project.reread(subtasks=False)
    else:
        project.log.refresh()
    graph, state = project.graph, project.log.state
    selected = graph.with_deps(id if id in graph.parents else project.known(id) for id in only or graph.nodes)
    project.branch.refuse_if_in_the_way()
    project.branch.refuse_if_checked_out()
    _refuse_other_branch(project, fresh)
    base, tip = _first_position(project) if fresh else _position(project)
    branch = BranchState({}) if fresh else read_branch_state(project)
    if (remote := unseen_remote_work(project)) and not fresh:
        remote.refuse_if_diverged()
        if remote.is_ahead:
            base, tip = (
                base if branch.commits else project.branch.recorded_base(remote.tip) or base,
                remote.tip,
            )
    project.repo.fetch_files(*filter(project.repo.objects.__contains__, (base, tip)))
    moves_branch = tip != project.repo.ref(project.branch.ref)
    new_base = _new_base(project, tip, onto) if onto else None
    requested = any(record.revisions for record in state.nodes.values()) or state.removed
    replays = (
        new_base or branch.picks or requested or dropped_nodes(graph, state).keys() & branch.commits.keys()
    )
    nodes = [id for id in graph.nodes if replays or (id in selected and id not in branch.landed)]
    return Start(fresh, base, tip, moves_branch, new_base, nodes, remote)


async def record_start(project: Project, start: Start, pool: Pool, event: DrainStarted) -> None:
    repo, log = project.repo, project.log
    backup = await _back_up(project, pool, start.remote) if start.fresh else None
    log.append(event)
    if start.moves_branch:
        repo.set_ref(project.branch.ref, start.tip)
    if backup:
        log.append(Notice(f"The old branch is kept as {backup}"))
    elif remote := start.remote:
        log.append(
            Notice(f"Fast-forwarded the branch to {remote.name}." if remote.is_ahead else remote.advice)
        )
    elif start.nodes and start.tip != start.base and not start.onto:
        head = repo.resolve("HEAD") or start.tip
        if head != start.tip and repo.contains(head, start.tip):
            merged = f"{project.branch.name} is merged, and HEAD has moved on, but the run has not."
            log.append(Notice(f"{merged} Add `--onto HEAD` to move it, or --fresh if this is a new graph."))


def _new_base(project: Project, tip: str, name: str) -> str | None:
    """None if the branch already contains it, so that the same command continues a replay."""
    if not (commit := project.repo.resolve(name)):
        raise RootrunError(f"--onto: '{name}' is not a commit.", "Name a branch, a tag or a commit.")
    if project.repo.contains(tip, commit):
        return None
    project.repo.fetch_files(commit)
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
    project.refuse_if_branch_is_gone()
    if landed and not landed.keys() & (project.graph.nodes.keys() - project.graph.left):
        hint = "Give this graph its own `name:`, or start over with --fresh, which keeps a backup."
        raise RootrunError(f"The branch {branch} belongs to a graph that shares no node with this one.", hint)
    # A drain that failed before any agent answered has not tied the run to its base.
    records = project.log.state.nodes.values()
    begun = any(
        record.commit or record.attempt.implemented or (record.attempt.text and record.spend)
        for record in records
    )
    if not base or (project.log.state.drain and tip in (base, None) and not begun):
        return _first_position(project)
    return base, tip or base


async def _back_up(project: Project, pool: Pool, remote: RemoteCopy | None) -> str | None:
    """For --fresh: move the old run's branch, work and log out of the way."""
    repo, backup = project.repo, project.new_backup()
    stamp, tip = backup.rpartition("/")[2], repo.ref(project.branch.ref)
    await pool.save_and_release()
    for ref in repo.refs(f"{project.refs}/work/"):
        repo.set_ref(f"{backup}-work/{ref.rpartition('/')[2]}", str(repo.ref(ref)))
        repo.delete_ref(ref)
    if tip:
        repo.set_ref(backup, tip)
    if remote:  # or the next drain would take its commits for news
        repo.set_ref(f"{backup}-remote", remote.tip)
    project.log.restart(project.folder.with_name(f"{project.folder.name}.{stamp}"))
    return backup if tip else None
