"""All of a repository's runs, for `rootrun status` without a graph."""

from contextlib import suppress
from dataclasses import dataclass

from rootrun.errors import RootrunError
from rootrun.git.repo import Repo
from rootrun.project.graph_files import has_lost, logged_paths, run_folder, run_names
from rootrun.project.project import Project
from rootrun.project.run_lock import is_running
from rootrun.project.status import read_status
from rootrun.project.stops import why_stopped
from rootrun.record.log import FILE, Log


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
        status = read_status(project := Project(repo.root / name, cwd=repo.root))
    except RootrunError as error:
        if _was_put_away(repo, name):
            return RunSummary(*basics, done=True)
        return RunSummary(*basics, needs_you=error.cause.partition("\n")[0])
    state, escalated = project.log.state, status.having("escalated")
    why = f"escalated: {', '.join(escalated)}" if escalated else ""
    if not why and (stop := why_stopped(project, status)) and stop.exit_code in (2, 3, 4):
        why = stop.cause
    counts = len(status.having("landed")), len(status.nodes), state.tally.of_run(status.running).spend_usd
    return RunSummary(*basics, project.branch.name, status.done, why, *counts)


def _was_put_away(repo: Repo, name: str) -> bool:
    """Whether the run finished before its file went. An older rootrun kept no copy of the graph."""
    with suppress(RootrunError):
        state = Log(run_folder(repo, name)).state
        if state.drain and state.ended and state.ended.exit_code == 0:
            graph = logged_paths(repo, state.drain)[0]
            return not graph or has_lost(repo, graph, name)
    return False
