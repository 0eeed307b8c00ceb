"""Starting or continuing a run. Whatever can be refused is refused here, before anything is spent."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rootrun import __version__
from rootrun.agents.casting import Casting
from rootrun.agents.hiring import Staff
from rootrun.agents.kit import Kit
from rootrun.agents.roster import Roster
from rootrun.config import Limits
from rootrun.errors import RootrunError
from rootrun.events import DrainStarted, Landed, Notice
from rootrun.git.branch import Landing
from rootrun.git.committer import Committer
from rootrun.git.merging import Merger
from rootrun.git.repo import Repo
from rootrun.git.worktrees import Pool
from rootrun.graph.scheduler import Scheduler
from rootrun.process import tethered
from rootrun.roles.briefs import Briefs
from rootrun.roles.prompting import Prompts
from rootrun.run.clean import release, tidy_after
from rootrun.run.project import Project, drain_lock
from rootrun.text import slug
from rootrun.workspace.fittings import GET_A_SANDBOX, Fittings, fit_out


@dataclass
class Run:
    """All that one drain works with. The harness in it is fixed until the drain ends."""

    project: Project
    limits: Limits
    base: str
    landed: dict[str, Landing]
    scheduler: Scheduler
    roster: Roster
    briefs: Briefs
    pool: Pool
    fittings: Fittings
    merger: Merger
    committer: Committer
    base_red: str | None = None  # the hook's output on the untouched base: "" if green, None if not tried


@contextmanager
def exclusive(repo: Repo, graph: str) -> Iterator[None]:
    with drain_lock(repo, graph) as ours:
        if not ours:
            cause = f"Another drain of '{graph}' is running."
            raise RootrunError(cause, "Watch it with `rootrun status`, or stop it first.")
        with tethered(repo.folder / "locks" / f"{slug(graph)}.children"):
            yield


async def start(project: Project, limits: Limits, fresh: bool = False) -> Run:
    """The caller holds `exclusive`."""
    repo, graph, config = project.repo, project.graph, project.config
    _refuse_unsupported(project)
    committer = Committer(repo)
    project.branch.refuse_if_checked_out()
    base, tip, landed = _first_position(project) if fresh else _position(project)

    pool = Pool(repo, graph.name)
    pool.remove_stale_locks()
    repo.remove_stale_locks(project.branch.ref, project.refs)
    fittings = fit_out(repo, config, pool, tip)
    casting, briefs = Casting(config), Briefs(graph, Prompts(repo.root, config))
    casts = {id: casting.cast(n.specialist, n.reviewer) for id, n in graph.nodes.items() if id not in landed}
    kit = Kit(config, repo.root, project.layout.tree, briefs.system("researcher"))
    roster = Roster(casts, Staff(repo.root, project.log, limits), kit, casting)

    notices = list(_notices(project, landed))
    if fresh:
        notices += await _put_away(project, pool)
    else:
        await _finish_landings(project, pool, landed)
    roles = roster.summary()
    project.log.append(
        DrainStarted(base, limits.jobs, limits.budget_usd, roles, __version__, briefs.prompts.version)
    )
    if repo.ref(project.branch.ref) != tip:
        repo.set_ref(project.branch.ref, tip)
    if fittings.no_sandbox:
        warning = "A model's shell and the hook can do all that you can."
        notices.append(f"There is no sandbox: {fittings.no_sandbox}. {warning} {GET_A_SANDBOX}")
    for notice in notices:
        project.log.append(Notice(notice))
    scheduler, merger = Scheduler(graph, limits.jobs, landed, limits.gates), Merger(repo, config.merge)
    return Run(project, limits, base, landed, scheduler, roster, briefs, pool, fittings, merger, committer)


def _first_position(project: Project) -> tuple[str, str, dict[str, Landing]]:
    if base := project.repo.resolve(project.graph.base or "HEAD"):
        return base, base, {}
    if project.graph.base:
        raise RootrunError(f"The graph's base '{project.graph.base}' is not a commit.", "Correct `base:`.")
    raise RootrunError("This repository has no commits.", "Make a first commit, with the gate in it.")


def _position(project: Project) -> tuple[str, str, dict[str, Landing]]:
    """The run's base, the branch's tip and what has landed."""
    base, tip, landed, branch = project.base(), project.tip(), project.landed(), project.branch.name
    if landed and not tip:
        last = max(project.log.state.nodes.values(), key=lambda r: r.updated if r.landed else 0).landed
        hint = (
            f"Restore it with `git branch {branch} {last and last.commit[:12]}`, or start over with --fresh."
        )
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
    return base, tip or base, landed


async def _finish_landings(project: Project, pool: Pool, landed: dict[str, Landing]) -> None:
    """A drain can be killed between moving the branch and tidying up after it."""
    await release(project, pool, landed)
    for id in landed.keys() & project.log.state.nodes.keys():
        tidy_after(project, id)
        if not project.log.state.nodes[id].landed:
            project.log.append(Landed(id, landed[id].commit))


async def _put_away(project: Project, pool: Pool) -> list[str]:
    """For --fresh: move the old run's branch, work and log out of the way."""
    repo, stamp = project.repo, f"{time.strftime('%Y%m%d-%H%M%S')}-{time.time_ns() // 1000 % 10**6:06}"
    backup, tip = f"{project.refs}/backup/{stamp}", repo.ref(project.branch.ref)
    await release(project, pool)
    for ref in repo.refs(f"{project.refs}/work/"):
        repo.set_ref(f"{backup}-work/{ref.rpartition('/')[2]}", str(repo.ref(ref)))
        repo.delete_ref(ref)
    if tip:
        repo.set_ref(backup, tip)
    project.log.restart(project.folder.with_name(f"{project.folder.name}.{stamp}"))
    return [f"The old branch is kept as {backup}"] if tip else []


def _refuse_unsupported(project: Project) -> None:
    """Settings that this version reads but cannot honour, and that it would be unsafe to pass over."""
    for node in project.graph.nodes.values():
        if node.approve:
            hint = "Remove `approve:`, and read that commit before you merge the branch."
            raise RootrunError(
                f"Node '{node.id}' asks for approval, which this version cannot wait for.", hint
            )


def _notices(project: Project, landed: dict[str, Landing]) -> Iterator[str]:
    nodes = project.graph.nodes
    if any(node.reads for node in nodes.values()):
        yield "This version does not act on `reads`."
    if edited := [id for id, landing in landed.items() if id in nodes and landing.spec != nodes[id].spec]:
        yield f"Edited since landing, and not redone: {', '.join(edited)}. Add a node for the further change."
