"""rootrun from Python. docs/automation.md is its manual."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import anyio

from rootrun.app.drain import drive
from rootrun.drain.start import exclusive
from rootrun.errors import FileError, Paused, RootrunError, Undecided
from rootrun.events import Event
from rootrun.project.check import Checked, checked
from rootrun.project.project import Project
from rootrun.project.status import NodeStatus, read_status
from rootrun.record.log import Log

__all__ = [
    "Checked",
    "Event",
    "FileError",
    "NodeStatus",
    "Paused",
    "Project",
    "Result",
    "RootrunError",
    "Undecided",
    "check",
    "drain",
    "drain_async",
    "events",
    "load",
]


@dataclass(frozen=True)
class Result:
    done: bool  # every node landed or was skipped; if not, a person is needed
    branch: str
    spend_usd: float
    nodes: dict[str, NodeStatus]


def load(graph: str | Path, config: str | Path | None = None, repository: str | Path = ".") -> Project:
    """Read and validate a graph and its config. Relative paths start at `repository`."""
    folder = Path(repository).absolute()
    return Project(folder / graph, folder / config if config else None, to_run=True, cwd=folder)


def check(project: Project, jobs: int | None = None) -> Checked:
    """The schedule, suggested paths and advice. No model is called."""
    return checked(project, jobs)


def events(project: Project) -> list[Event]:
    """All that the run has recorded so far, also while another process drains it."""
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
) -> Result:
    """Start or continue the run. Raises Paused, Undecided for a council's stop, or RootrunError."""
    return anyio.run(
        lambda: drain_async(
            project,
            jobs=jobs,
            budget_usd=budget_usd,
            fresh=fresh,
            wait=wait,
            onto=onto,
            cluster=cluster,
            on_event=on_event,
        )
    )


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
) -> Result:
    """As `drain`, on asyncio. Cancelling it saves the work and ends its processes."""
    limits = project.config.limits.overridden(jobs, budget_usd)
    with exclusive(project.repo, project.graph.name):
        project.reread()  # others may have drained since, and no old listener is wanted
        project.log.listeners += [on_event] if on_event else []
        if halt := await drive(project, limits, fresh=fresh, wait=wait, onto=onto, cluster=cluster):
            raise halt
    status = read_status(project)
    return Result(status.done, project.branch.name, project.log.state.spend, status.nodes)
