"""All of a repository's runs, for `rootrun status` without a graph."""

from dataclasses import dataclass
from pathlib import Path

from rootrun.errors import RootrunError
from rootrun.git.repo import Repo
from rootrun.project.graph_files import run_folder, run_names
from rootrun.project.project import Project
from rootrun.project.run_lock import is_running
from rootrun.project.status import read_status
from rootrun.record.log import FILE


@dataclass(frozen=True)
class RunSummary:
    name: str
    running: bool
    updated: float
    branch: str = ""
    done: bool = False
    needs_you: str = ""  # why a person is needed, if one is
    landed: int = 0
    nodes: int = 0
    spend_usd: float = 0


def list_runs(repo: Repo) -> list[RunSummary]:
    """Those that need a person come first, then those that are running, and then the newest."""
    runs = [_summary(repo, name) for name in run_names(repo)]
    return sorted(runs, key=lambda run: (not run.needs_you, not run.running, -run.updated))


def _summary(repo: Repo, name: str) -> RunSummary:
    basics = name, is_running(repo, name), (run_folder(repo, name) / FILE).stat().st_mtime
    try:
        status = read_status(project := Project(Path(name), cwd=repo.root))
    except RootrunError as error:
        return RunSummary(*basics, needs_you=error.cause)
    state, escalated = project.log.state, status.having("escalated")
    why = f"escalated: {', '.join(escalated)}" if escalated else ""
    if not (why or status.done or status.running) and state.ended and state.ended.exit_code in (2, 3, 4):
        why = state.ended.reason
    counts = len(status.having("landed")), len(status.nodes), state.spend
    return RunSummary(*basics, project.branch.name, status.done, why, *counts)
