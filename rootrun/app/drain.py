"""A whole drain, for the command line and the Python API alike: its parts are put together here, and run."""

from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from contextlib import ExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import anyio

from rootrun import __version__, cluster
from rootrun.agents.dispatcher import Dispatcher
from rootrun.cluster import leases
from rootrun.drain.loop import DrainLoop
from rootrun.drain.notify import Notifier
from rootrun.drain.start import Start, plan_start, record_start
from rootrun.drain.system_errors import system_errors_explained
from rootrun.errors import INTERRUPTED, Interrupted, RootrunError, Unavailable, Undecided
from rootrun.events import DrainEnded, DrainStarted, Notice, Slept
from rootrun.git.committer import Committer
from rootrun.landing.lander import Lander
from rootrun.node.context import RunSettings
from rootrun.node.runner import NodeRunner
from rootrun.planning.council import convene, council_required, stopped
from rootrun.planning.council_record import CouncilRecord
from rootrun.project.graph_files import running_copy
from rootrun.project.inbox import wait_for_stop
from rootrun.project.project import Project
from rootrun.project.roadmap import write_roadmap
from rootrun.project.status import status_of
from rootrun.project.view import RunView, read_view
from rootrun.record.log import Log
from rootrun.roles.briefs import Briefs
from rootrun.roles.prompting import Prompts
from rootrun.workspace.pool import Pool
from rootrun.workspace.provider import WorkspaceProvider
from rootrun.workspace.settings import GET_A_SANDBOX, WorkspaceSettings, prepare_workspaces

ROADMAP_SECONDS = 5
RETRY_SECONDS = 10  # with --wait, when nothing says how long an outage will last

T = TypeVar("T")
Watcher = Callable[[RunView], Coroutine[None, None, None]]


@dataclass(frozen=True)
class DrainOptions:
    jobs: int | None = None
    budget_usd: float | None = None
    fresh: bool = False
    wait: bool = False
    onto: str | None = None
    cluster: str | None = None
    only: Sequence[str] = ()


async def run_drain(
    project: Project, options: DrainOptions, watch: Watcher | None = None
) -> RootrunError | None:
    """The caller holds `exclusive`. An error before the drain begins is raised; a later one is returned."""
    with system_errors_explained(), ExitStack() as stack:
        return await _run_drain(project, options, watch, stack)


async def _run_drain(
    project: Project, options: DrainOptions, watch: Watcher | None, stack: ExitStack
) -> RootrunError | None:
    repo, log = project.repo, project.log
    config = project.config.with_limits(options.jobs, options.budget_usd)
    address = None if options.cluster is None else cluster.parse(options.cluster, config)
    if options.fresh and isinstance(address, str):
        from rootrun.cluster import connect

        async with connect.running(address, config.cluster, repo.root):
            pass  # a mistyped address must not cost the old run its place
    committer = Committer(repo)
    start = plan_start(project, options.fresh, options.onto, only := list(options.only))
    pool = Pool(repo, project.graph.name)
    pool.remove_stale_locks()
    repo.remove_stale_locks(project.branch.ref, project.refs)
    worktrees = prepare_workspaces(repo, config, pool, start.builds_on, project.branch.name)
    briefs = Briefs(lambda: project.graph, prompts := Prompts(repo.root, config))
    dispatcher = Dispatcher(config, repo.root, log, project.layout.tree, briefs.system("researcher"))
    nodes = (project.graph.nodes[id] for id in start.nodes)
    named = dict.fromkeys((node.specialist, node.reviewer) for node in nodes)
    roles = dispatcher.prepare(dispatcher.assignments.for_node(*names) for names in named)
    limits = config.limits
    used = roles, __version__, prompts.version, prompts.hashes, limits.model_dump()
    where = *project.whereabouts(), project.graph.branch or "", only
    started = DrainStarted(start.base, limits.jobs, limits.budget_usd, *used, *where)
    started = replace(started, budget_given=options.budget_usd is not None)
    if start.nodes and committer.signs:  # a signer that waits for a passphrase must not cost any agent's work
        await committer.commit(repo.tree(start.tip), start.tip, "Try signing")

    stack.enter_context(running_copy(repo, project.graph))
    await record_start(project, start, pool, started)
    if why := worktrees.no_sandbox:
        risk = "A model's shell and the hook can do all that you can."
        log.append(Notice(f"There is no sandbox: {why}. {risk} {GET_A_SANDBOX}"))
    view = read_view(project, running=True)
    log.listeners.append(view.apply)
    signoff = committer.signoff if config.signoff else ""
    settings = RunSettings(config, start.base, worktrees.hooks.files, project.layout, briefs, signoff)
    lander = Lander(project.branch, committer, config, log.append)

    async def stages() -> None:
        async with aclosing(dispatcher.registry), _provider(address, log, pool, worktrees, start) as provider:
            runner = NodeRunner(project, settings, view, provider, dispatcher, lander)
            await _run_stages(runner, start.onto, options.wait)

    return await _supervise(project, view, only, stages, watch)


async def _run_stages(runner: NodeRunner, onto: str | None, wait: bool) -> None:
    """Finish any replay, ask the council if the graph needs that, and then run the nodes."""
    project, view, log = runner.project, runner.view, runner.project.log

    async def with_waits(stage: Callable[[], Awaitable[T]]) -> T:
        """Each stage continues where it stopped, so with --wait it is simply run again after an outage."""
        while True:
            try:
                return await stage()
            except Unavailable as trouble:
                if not wait:
                    raise
                log.append(Slept(trouble.cause, until := trouble.until or log.clock.now() + RETRY_SECONDS))
                await log.clock.sleep_until(until)

    loop = DrainLoop(runner, onto)
    await with_waits(partial(loop.run, replay_only=True))
    if view.picks:
        return
    if any(view.is_wanted(id) for id in view.graph.nodes if id not in view.landed):
        required, why = council_required(project, council := CouncilRecord(project))
        if why:
            log.append(Notice(why))
        if required:
            await with_waits(partial(convene, project, council, runner.settings.config.limits))
            if council.stop:
                raise stopped(project, council)
            log.append(Notice(f"The council: {council.outcome}"))
    await with_waits(loop.run)


async def _supervise(
    project: Project,
    view: RunView,
    only: Sequence[str],
    stages: Callable[[], Awaitable[None]],
    watch: Watcher | None,
) -> RootrunError | None:
    """Run the stages beside the roadmap, `notify` and the watcher, and record how the drain ends."""
    notifier = Notifier(project)
    error: RootrunError | None = None

    async def end_when_asked() -> None:
        nonlocal error
        await wait_for_stop(project)
        error = Interrupted("Interrupted.")
        tasks.cancel_scope.cancel()

    async def keep_roadmap() -> None:
        while True:
            await anyio.sleep(ROADMAP_SECONDS)
            write_roadmap(project, status_of(view))

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(end_when_asked)
        tasks.start_soon(keep_roadmap)
        if watch:
            tasks.start_soon(watch, view)
        async with notifier.running():
            code, reason = INTERRUPTED, "Interrupted."
            try:
                await anyio.lowlevel.checkpoint()  # lets the watcher start, so that it misses no event
                with system_errors_explained():
                    await stages()
                # The branch is read again, so that 0 never rests on what this drain believes it has done.
                status = status_of(read_view(project, running=False))
                finished = status.has_finished(project.graph.with_deps(only))
                code, reason = 0 if finished else Undecided.exit_code, ""
            except RootrunError as raised:
                error = raised
            except Exception:
                code, reason = 1, "A bug in rootrun ended the drain."
                raise
            finally:
                ending = (error.exit_code, error.cause, error.hint) if error else (code, reason, "")
                ended = DrainEnded(*ending)
                try:
                    project.log.append(ended)
                except OSError:  # the disk is full, which is when a person most needs to be told
                    notifier.on_event(ended)
                view.running = False
                write_roadmap(project, status_of(view))
        tasks.cancel_scope.cancel()
    return error


@asynccontextmanager
async def _provider(
    address: int | str | None, log: Log, pool: Pool, settings: WorkspaceSettings, start: Start
) -> AsyncIterator[WorkspaceProvider]:
    if not address:
        leases.discard(log.folder)
        yield WorkspaceProvider(pool, settings, start.tip)
        return
    from rootrun.cluster.provider import ClusterProvider
    from rootrun.cluster.workers import open_workers

    async with open_workers(address, pool, settings, start.builds_on, log) as workers:
        yield ClusterProvider(pool, settings, start.tip, workers, log)
