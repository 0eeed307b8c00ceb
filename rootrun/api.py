"""rootrun from Python. docs/reference.md is its manual."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import anyio

from rootrun.app.drain import DrainOptions, run_drain
from rootrun.errors import FileError, Paused, RootrunError, Undecided
from rootrun.events import Event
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


@dataclass(frozen=True)
class Result:
    done: bool  # every node that was asked for landed or was skipped; if not, a person is needed
    branch: str
    spend_usd: float
    nodes: dict[str, NodeStatus]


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
