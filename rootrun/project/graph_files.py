"""Which file a command's GRAPH means. It may be a run's name, and a running drain has its own copy."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rootrun.base.files import replace_file
from rootrun.base.text import slug
from rootrun.base.yamlfile import YamlFile
from rootrun.events import DrainStarted
from rootrun.git.repo import Repo
from rootrun.graph.nodes import Graph
from rootrun.record.log import last_start
from rootrun.system.locks import is_locked, locked


@dataclass(frozen=True)
class GraphFiles:
    graph: Path
    config: Path | None = None  # the one that the run was last drained with, if it was opened by name
    name: str = ""  # of the run, if it was opened by name
    copy: Path | None = None  # to read in place of `graph`


def find_graph(repo: Repo, given: Path, cwd: Path, to_run: bool) -> GraphFiles:
    """A file comes before a run of the same name. With `to_run`, a file that exists is read as it is now."""
    name = str(given.relative_to(cwd) if given.is_relative_to(cwd) else given)
    if given.parent == repo.folder / "tasks":
        return GraphFiles(given, name=str(YamlFile(given).data["name"]))
    start = None if given.is_file() else last_start(run_folder(repo, name))
    if start and start.graph:
        graph, config = logged_paths(repo, start)
        assert graph
        copy = _copy(repo, name)
        use_copy = copy.exists() and (not graph.exists() or (not to_run and copy_in_use(repo, graph)))
        return GraphFiles(graph, config, name, copy if use_copy else None)
    if not given.is_file() and task_file(repo, name).exists():
        return GraphFiles(task_file(repo, name), name=name)
    return GraphFiles(given, copy=None if to_run else copy_in_use(repo, given))


def copy_in_use(repo: Repo, graph: Path) -> Path | None:
    """The copy that a running drain of this file has made."""
    for copy in repo.folder.glob("graphs/*.yaml"):
        start = last_start(repo.folder / "runs" / copy.stem) if is_locked(copy.with_suffix(".lock")) else None
        if start and logged_paths(repo, start)[0] == graph.parent.resolve() / graph.name:
            return copy
    return None


@contextmanager
def running_copy(repo: Repo, graph: Graph) -> Iterator[None]:
    """While this lasts, other commands read the graph that the drain runs, whatever happens to its file."""
    (copy := _copy(repo, graph.name)).parent.mkdir(parents=True, exist_ok=True)
    replace_file(copy, graph.source)
    with locked(copy.with_suffix(".lock"), wait_seconds=1):
        yield


def logged_paths(repo: Repo, start: DrainStarted) -> tuple[Path | None, Path | None]:
    """The graph and the config that a drain was given."""
    graph, config = (repo.git_dir.parent / path if path else None for path in (start.graph, start.config))
    return graph, config


def run_names(repo: Repo) -> list[str]:
    # A dot marks a run that --fresh has archived.
    folders = (folder for folder in sorted(repo.folder.glob("runs/*")) if "." not in folder.name)
    return [start.name or folder.name for folder in folders if (start := last_start(folder))]


def run_folder(repo: Repo, graph: str) -> Path:
    return repo.folder / "runs" / slug(graph)


def task_file(repo: Repo, name: str) -> Path:
    """Where `rootrun do` keeps the graph that it makes."""
    return repo.folder / "tasks" / f"{slug(name)}.yaml"


def _copy(repo: Repo, name: str) -> Path:
    return repo.folder / "graphs" / f"{slug(name)}.yaml"
