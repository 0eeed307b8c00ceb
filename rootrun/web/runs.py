"""A repository's runs. Each is kept open, so that a request reads only the new events in its log."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rootrun.errors import RootrunError, suggest
from rootrun.events import DrainStarted
from rootrun.git.repo import Repo
from rootrun.project.from_log import project_from_log
from rootrun.project.graph_files import copy_in_use, find_graph, logged_paths, run_folder
from rootrun.project.node_names import find_node
from rootrun.project.project import Project, config_file
from rootrun.project.run_lock import is_running
from rootrun.record.log import FILE, last_start
from rootrun.record.timeline import Timeline

_FIND_IT = "Restore the file, or say where it is: `rootrun serve GRAPH`."


class Unknown(RootrunError):
    """There is no such run or node."""


class OpenRun:
    def __init__(self, cwd: Path, graph: Path | None, config: Path | None, name: str = "") -> None:
        """If `name` is given, an unreadable graph or config sets `problem`, and the log alone is used."""
        self.graph, self.config = graph, config
        self.problem: RootrunError | None = None
        self.timeline = Timeline()
        self.commit_summaries: dict[str, tuple[str, str]] = {}
        self._repo = Repo(cwd)
        self._cwd, self._files = cwd, self._file_stamps(cwd)
        try:
            if not graph:
                raise RootrunError("This run's log does not say where its graph is.", _FIND_IT)
            if name and not graph.exists() and not self._files[0]:
                raise RootrunError(f"The graph {graph} is gone.", _FIND_IT)
            self.project = Project(graph, config, cwd=cwd, timed=self.timeline.apply)
            if name not in ("", self.project.graph.name):
                raise RootrunError(f"{graph} is now the graph '{self.project.graph.name}'.", _FIND_IT)
        except RootrunError as error:
            if not name:
                raise
            self.problem, self.timeline = error, Timeline()
            self.project = project_from_log(name, graph or Path(name), cwd, self.timeline.apply)
        self._log = self._log_stamp()

    def outside_state(self) -> object:
        """Everything that can change a run's status without adding an event to its log."""
        repo = self.project.repo
        running = is_running(repo, self.project.graph.name)
        return running, self._file_stamps(self._cwd), running or repo.ref(self.project.branch.ref)

    def refresh(self) -> bool:
        """Returns False if the run must be reopened, because a file changed or --fresh replaced the log."""
        if (self._files, self._log) != (self._file_stamps(self._cwd), self._log_stamp()):
            return False
        self.project.log.refresh()
        return self._log == self._log_stamp() and not (self.problem and self._knows_new_nodes())

    def node(self, id: str) -> str:
        try:
            return find_node(self.project, id)
        except RootrunError as error:
            raise Unknown(error.cause, error.hint) from None

    def _knows_new_nodes(self) -> bool:
        records = self.project.log.state.nodes.items()
        return any(record.attempt.text and id not in self.project.graph.nodes for id, record in records)

    def _file_stamps(self, root: Path) -> list[object]:
        files = filter(None, (self.graph, self.config or config_file(root)))
        # While a drain runs, its own copy of the graph is read instead of the file.
        copy = self.graph and copy_in_use(self._repo, self.graph)
        return [copy, *(file.exists() and file.stat().st_mtime_ns for file in files)]

    def _log_stamp(self) -> object:
        log = self.project.log
        drain = log.state.drain
        return log.path.exists() and log.path.stat().st_ino, drain and (drain.graph, drain.config)


class Runs:
    def __init__(self, repo: Repo, graphs: Iterable[Path] = (), config: Path | None = None) -> None:
        """These graphs are used instead of those that their logs name."""
        self.repo = repo
        self._open: dict[str, OpenRun] = {}
        self._given: dict[str, tuple[Path | None, Path | None]] = {}
        for graph in graphs:
            files = find_graph(repo, graph, Path.cwd(), to_run=False)
            paths = files.graph.absolute(), config.absolute() if config else files.config
            run = OpenRun(repo.root, *paths, files.name)
            self._open[run.project.graph.name], self._given[run.project.graph.name] = run, paths
        self._names: dict[Path, str] = {}

    def listing(self) -> list[dict[str, Any]]:
        """The most relevant runs come first. No graph is read, so a broken or large one does no harm."""
        found: list[dict[str, Any]] = []
        for name in self._all():
            log = run_folder(self.repo, name) / FILE
            updated = log.stat().st_mtime if log.exists() else None
            found.append({"name": name, "running": is_running(self.repo, name), "updated": updated})
        found.sort(key=lambda r: (r["name"] not in self._given, not r["running"], -(r["updated"] or 0)))
        return found

    def get(self, name: str) -> OpenRun:
        # The run leaves the cache while it is refreshed, because an error leaves its log half read.
        run = self._open.pop(name, None)
        if not run and name not in self._all():
            raise Unknown(f"This repository has no run '{name}'.", suggest(name, self._all()))
        if not run or not run.refresh():
            files = self._given.get(name) or self._files(last_start(run_folder(self.repo, name)))
            run = OpenRun(self.repo.root, *files, name)
        self._open[name] = run
        return run

    def _files(self, start: DrainStarted | None) -> tuple[Path | None, Path | None]:
        return logged_paths(self.repo, start) if start else (None, None)

    def _all(self) -> list[str]:
        # A dot marks a run that --fresh has archived.
        folders = [folder for folder in self.repo.folder.glob("runs/*") if "." not in folder.name]
        for folder in folders:
            if folder not in self._names and (start := last_start(folder)):
                self._names[folder] = start.name or folder.name
        return list(dict.fromkeys([*self._given, *(self._names[f] for f in folders if f in self._names)]))
