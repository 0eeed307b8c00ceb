"""Starting or continuing a run. Whatever can be refused is refused here, before anything is spent."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rootrun import __version__
from rootrun.agents.assignments import Assignments
from rootrun.agents.dispatcher import Dispatcher
from rootrun.agents.registry import AgentRegistry
from rootrun.agents.tools.project import ProjectTools
from rootrun.base.text import slug
from rootrun.config import Limits
from rootrun.drain.onto import resolve_onto, to_replay, uproot
from rootrun.errors import RootrunError
from rootrun.events import DrainStarted, Landed, Notice
from rootrun.git.branch import Landing
from rootrun.git.committer import Committer
from rootrun.git.merging import Merger
from rootrun.git.repo import Repo
from rootrun.graph.scheduler import Scheduler
from rootrun.project.clean import release, tidy_after
from rootrun.project.project import Project, drain_lock
from rootrun.project.staleness import read_branch_state, to_carry
from rootrun.roles.briefs import Briefs
from rootrun.roles.prompting import Prompts
from rootrun.system.process import shared_with_children
from rootrun.workspace.settings import GET_A_SANDBOX, WorkspaceSettings, prepare_workspaces
from rootrun.workspace.worktree import Pool

if TYPE_CHECKING:
    from rootrun.cluster.workers import Workers

_BEHIND = "This run stays on its old base: add `--onto HEAD` to carry it, or --fresh if this is a new graph."


@dataclass
class Run:
    """All that one drain works with. The harness in it is fixed until the drain ends."""

    project: Project
    limits: Limits
    base: str
    dispatcher: Dispatcher
    briefs: Briefs
    pool: Pool
    settings: WorkspaceSettings
    merger: Merger
    committer: Committer
    base_red: str | None = None  # the hook's output on the untouched base: "" if green, None if not tried
    crew: "Workers | None" = None  # with --cluster

    def take_bearings(self) -> None:
        """Staleness is judged here and not again, so that a drain cannot chase a moving branch for ever."""
        found = read_branch_state(self.project)
        self.landed, self.stale, self.reads = found.landed, found.stale, found.reads
        self.scheduler = Scheduler(self.project.graph, self.limits.jobs, self.landed, self.limits.gates)


@contextmanager
def exclusive(repo: Repo, graph: str) -> Iterator[None]:
    with drain_lock(repo, graph) as ours:
        if not ours:
            cause = f"Another drain of '{graph}' is running."
            raise RootrunError(cause, "Watch it with `rootrun status`, or stop it first.")
        with shared_with_children(repo.folder / "locks" / f"{slug(graph)}.children"):
            yield


async def start(project: Project, limits: Limits, fresh: bool = False, onto: str | None = None) -> Run:
    """The caller holds `exclusive`."""
    if fresh and onto:
        raise RootrunError("--fresh and --onto cannot go together.", "To start over elsewhere, set `base:`.")
    if fresh:
        project.reread(subtasks=False)
    else:
        project.log.refresh()
    repo, graph, config = project.repo, project.graph, project.config
    committer = Committer(repo)
    project.branch.refuse_if_in_the_way()
    project.branch.refuse_if_checked_out()
    base, tip = _first_position(project) if fresh else _position(project)
    new_base = resolve_onto(project, tip, onto) if onto else None
    landed = {} if fresh else read_branch_state(project).landed
    commits = to_replay(project, base, tip, new_base) if new_base else []
    todo = graph.nodes.keys() - landed.keys()

    pool = Pool(repo, graph.name)
    pool.remove_stale_locks()
    repo.remove_stale_locks(project.branch.ref, project.refs)
    settings = prepare_workspaces(repo, config, pool, new_base or tip)
    assignments, briefs = Assignments(config), Briefs(graph, Prompts(repo.root, config))
    idle = () if new_base or to_carry(project) else landed
    casts = {
        id: assignments.cast(n.specialist, n.reviewer) for id, n in graph.nodes.items() if id not in idle
    }
    kit = ProjectTools(config, repo.root, project.layout.tree, briefs.system("researcher"))
    dispatcher = Dispatcher(casts, AgentRegistry(repo.root, project.log, limits), kit, assignments)

    notices = await _put_away(project, pool) if fresh else []
    prompts = briefs.prompts.version, briefs.prompts.hashes
    harness = dispatcher.summary(), __version__, *prompts, limits.model_dump()
    project.log.append(DrainStarted(base, limits.jobs, limits.budget_usd, *harness, *project.whereabouts()))
    await _finish_landings(project, pool, landed)
    repo.set_ref(project.branch.ref, tip)
    if new_base:
        notices.append(uproot(project, tip, new_base, commits))
    elif todo and tip != base and repo.contains(head := repo.resolve("HEAD") or tip, tip) and head != tip:
        notices.append(f"{project.branch.name} is merged, and HEAD has moved on. {_BEHIND}")
    if settings.no_sandbox:
        warning = "A model's shell and the hook can do all that you can."
        notices.append(f"There is no sandbox: {settings.no_sandbox}. {warning} {GET_A_SANDBOX}")
    for notice in notices:
        project.log.append(Notice(notice))
    run = Run(
        project, limits, base, dispatcher, briefs, pool, settings, Merger(repo, config.merge), committer
    )
    run.take_bearings()
    return run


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
        raise RootrunError(
            f"The branch {branch} belongs to a graph that shares no node with this one.",
            "Give this graph its own `name:`, or start over with --fresh, which keeps a backup.",
        )
    # A drain that failed before any agent answered has not tied the run to its base.
    begun = any(
        r.attempt.implemented or (r.attempt.text and r.spend) for r in project.log.state.nodes.values()
    )
    if not base or (project.log.state.drain and tip in (base, None) and not begun):
        return _first_position(project)
    return base, tip or base


async def _finish_landings(project: Project, pool: Pool, landed: dict[str, Landing]) -> None:
    """A drain can be killed between moving the branch and tidying up after it."""
    await release(project, pool, landed)
    for id in landed.keys() & project.log.state.nodes.keys():
        tidy_after(project, id)
        if not project.log.state.nodes[id].landed:
            project.log.append(Landed(id, landed[id].commit))


async def _put_away(project: Project, pool: Pool) -> list[str]:
    """For --fresh: move the old run's branch, work and log out of the way."""
    repo, backup = project.repo, project.new_backup()
    stamp, tip = backup.rpartition("/")[2], repo.ref(project.branch.ref)
    await release(project, pool)
    for ref in repo.refs(f"{project.refs}/work/"):
        repo.set_ref(f"{backup}-work/{ref.rpartition('/')[2]}", str(repo.ref(ref)))
        repo.delete_ref(ref)
    if tip:
        repo.set_ref(backup, tip)
    project.log.restart(project.folder.with_name(f"{project.folder.name}.{stamp}"))
    return [f"The old branch is kept as {backup}"] if tip else []
