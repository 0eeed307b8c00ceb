"""rootrun from Python. docs/reference.md is its manual."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import anyio

from rootrun.app.drain import DrainOptions, run_drain
from rootrun.errors import FileError, Paused, RootrunError, Undecided
from rootrun.events import Event, PullChanged
from rootrun.git.repo import Repo
from rootrun.graph.nodes import Node
from rootrun.project import requests
from rootrun.project.check import Checked, checked
from rootrun.project.node_names import find_node, find_node_or_parent
from rootrun.project.project import Project
from rootrun.project.requests import AddNode, Amend, Approve, Drop, Request, Resolve, Revise, Stop
from rootrun.project.revision_diff import diff_since_revision
from rootrun.project.run_lock import exclusive
from rootrun.project.runs import RunSummary, list_runs
from rootrun.project.status import NodeStatus, read_status
from rootrun.project.tasks import saved_task
from rootrun.record.log import Log

__all__ = ["Checked", "Event", "FileError", "NodeStatus", "Paused", "Project", "Result", "RootrunError"]
__all__ += ["AddNode", "Amend", "Approve", "Node", "Resolve", "Stop", "Undecided"]
__all__ += ["check", "drain", "drain_async", "events", "load", "submit", "submit_async"]
__all__ += ["Drop", "Revise", "RunSummary", "do", "runs", "since_revision", "task"]
__all__ += ["Published", "publish", "publish_async", "sync", "sync_async", "take_over"]


@dataclass(frozen=True)
class Result:
    done: bool  # every node that was asked for landed or was skipped; if not, a person is needed
    branch: str
    spend_usd: float
    nodes: dict[str, NodeStatus]


@dataclass(frozen=True)
class Published:
    done: bool  # no person is needed
    pull_requests: list[PullChanged]
    changes: list[str]  # what was done, or would be in a dry run
    notes: list[str]  # such as the comments that were left for a person
    needs_you: list[str]


def load(graph: str | Path, config: str | Path | None = None, repository: str | Path = ".") -> Project:
    """Read a graph and its config. `graph` may be a run's name. Relative paths start at `repository`."""
    folder = Path(repository).absolute()
    return Project(folder / graph, folder / config if config else None, to_run=True, cwd=folder)


def task(
    text: str,
    name: str | None = None,
    writes: Sequence[str] = (),
    config: str | Path | None = None,
    repository: str | Path = ".",
) -> Project:
    """The one-node run that `rootrun do` would drain."""
    with saved_task(Repo(Path(repository).absolute()), text, name, _several(writes)) as file:
        return load(file, config, repository)


def do(
    text: str,
    name: str | None = None,
    writes: Sequence[str] = (),
    config: str | Path | None = None,
    repository: str | Path = ".",
) -> Result:
    """Drain one task. For other options, pass `task(...)` to `drain`."""
    with saved_task(Repo(Path(repository).absolute()), text, name, _several(writes)) as file:
        return drain(load(file, config, repository))


def runs(repository: str | Path = ".") -> list[RunSummary]:
    """The repository's runs. Those that need a person come first."""
    return list_runs(Repo(Path(repository).absolute()))


def since_revision(project: Project, node: str) -> str:
    """The diff of what the node's latest revision has changed."""
    id = find_node(project := project.reopened(), node)
    return diff_since_revision(project, id, read_status(project).nodes[id])


def check(project: Project, jobs: int | None = None) -> Checked:
    """The schedule, suggested paths and advice. No model is called."""
    return checked(project, jobs)


def events(project: Project) -> list[Event]:
    """The events that the run has recorded so far. This is safe while another process drains it."""
    found: list[Event] = []
    Log(project.folder, found.append)
    return found


def drain(
    project: Project,
    *,
    jobs: int | None = None,
    budget_usd: float | None = None,
    fresh: bool = False,
    wait: bool = False,
    onto: str | None = None,
    cluster: str | None = None,
    on_event: Callable[[Event], None] | None = None,
    only: Sequence[str] = (),
) -> Result:
    """Start or continue the run. Raises Paused, Undecided for a council's stop, or RootrunError."""
    options = DrainOptions(jobs, budget_usd, fresh, wait, onto, cluster, only)
    return anyio.run(_drain, project, options, on_event)


async def drain_async(
    project: Project,
    *,
    jobs: int | None = None,
    budget_usd: float | None = None,
    fresh: bool = False,
    wait: bool = False,
    onto: str | None = None,
    cluster: str | None = None,
    on_event: Callable[[Event], None] | None = None,
    only: Sequence[str] = (),
) -> Result:
    """As `drain`, on asyncio. Cancelling it saves the work and ends its processes."""
    return await _drain(project, DrainOptions(jobs, budget_usd, fresh, wait, onto, cluster, only), on_event)


def submit(project: Project, request: Request) -> None:
    """Answer, revise, drop or add a node, or stop the drain. A refused request raises RootrunError."""
    anyio.run(submit_async, project, request)


async def submit_async(project: Project, request: Request) -> None:
    # The run is opened again, because a drain in another thread may be using `project`.
    await requests.submit(project.reopened(), request)


def publish(
    project: Project,
    *,
    stack: bool | None = None,
    draft: bool | None = None,
    remote: str | None = None,
    base: str | None = None,
    dry_run: bool = False,
    replace_closed: bool = False,
) -> Published:
    """Push the run, and open or update its pull requests. None leaves a choice as it was last time."""
    chosen = partial(publish_async, project, stack=stack, draft=draft, remote=remote, base=base)
    return anyio.run(partial(chosen, dry_run=dry_run, replace_closed=replace_closed))


async def publish_async(
    project: Project,
    *,
    stack: bool | None = None,
    draft: bool | None = None,
    remote: str | None = None,
    base: str | None = None,
    dry_run: bool = False,
    replace_closed: bool = False,
) -> Published:
    from rootrun.app.pull_requests import run_publish
    from rootrun.forge import Outcome
    from rootrun.forge.remote_run import Choices

    await run_publish(
        project, Choices(remote, base, stack, draft), outcome := Outcome(), dry_run, replace_closed
    )
    return _published(project, True, outcome.changes, outcome.notes, outcome.needs_you)


def sync(
    project: Project,
    *,
    watch: bool = False,
    jobs: int | None = None,
    budget_usd: float | None = None,
    remote: str | None = None,
    on_event: Callable[[Event], None] | None = None,
) -> Published:
    """Take in what has happened on the forge, drain and publish. It raises what `drain` raises."""
    return anyio.run(
        partial(
            sync_async,
            project,
            watch=watch,
            jobs=jobs,
            budget_usd=budget_usd,
            remote=remote,
            on_event=on_event,
        )
    )


async def sync_async(
    project: Project,
    *,
    watch: bool = False,
    jobs: int | None = None,
    budget_usd: float | None = None,
    remote: str | None = None,
    on_event: Callable[[Event], None] | None = None,
) -> Published:
    from rootrun.app.pull_requests import WATCH_SECONDS, Sync, SyncOptions
    from rootrun.forge.remote_run import Choices

    options = SyncOptions(Choices(remote), jobs, budget_usd, WATCH_SECONDS if watch else None)
    await (work := Sync(project, options, on_event=on_event)).run()
    said = work.outcome
    return _published(project, read_status(project).done, said.changes, said.notes, said.needs_you)


def take_over(
    name: str, remote: str | None = None, config: str | Path | None = None, repository: str | Path = "."
) -> Project:
    """As `load`, but it fetches the graph of a run that another clone has published. Pass it to `sync`."""
    from rootrun.app.pull_requests import open_project

    folder = Path(repository).absolute()
    return anyio.run(open_project, folder / name, folder / config if config else None, remote, folder)


def _published(
    project: Project, done: bool, changes: list[str], notes: list[str], needs: list[str]
) -> Published:
    pulls = list(project.log.state.publication.pulls.values())
    return Published(
        done and not needs, pulls, changes, list(dict.fromkeys(notes)), list(dict.fromkeys(needs))
    )


async def _drain(project: Project, options: DrainOptions, on_event: Callable[[Event], None] | None) -> Result:
    with exclusive(project.repo, project.graph.name):
        project.reread()  # another process may have drained since, and an earlier call's listener must go
        only = [find_node_or_parent(project, name) for name in _several(options.only)]
        if on_event:
            project.log.listeners.append(on_event)
        if error := await run_drain(project, replace(options, only=only)):
            raise error
    status = read_status(project)
    done = status.has_finished(project.graph.with_deps(only))
    return Result(done, project.branch.name, project.log.state.spend, status.nodes)


def _several(names: Sequence[str]) -> Sequence[str]:
    """A string passes for a sequence of strings, but its letters are never what is meant."""
    return [names] if isinstance(names, str) else names
