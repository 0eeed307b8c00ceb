"""Which file a command's GRAPH means. It may be a run's name, and a running drain has its own copy."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from rootrun.base.files import replace_file
from rootrun.base.text import slug
from rootrun.base.yamlfile import YamlFile
from rootrun.config import Config
from rootrun.errors import RootrunError, suggest
from rootrun.events import DrainStarted
from rootrun.git.repo import Repo
from rootrun.graph.file import load_graph
from rootrun.graph.nodes import Graph
from rootrun.record.log import last_start
from rootrun.system.locks import is_locked, locked

FETCHED = "fetched"  # the folder for the graphs of runs that were published from another clone


class UnknownRun(RootrunError):
    def __init__(self, name: str, hint: str) -> None:
        super().__init__(f"There is no graph or run '{name}'.", hint)
        self.name = name


@dataclass(frozen=True)
class GraphFiles:
    graph: Path
    config: Path | None = None  # the one that the run was last drained with, if it was opened by name
    name: str = ""  # of the run, if it was opened by name
    copy: Path | None = None  # to read in place of `graph`


def find_graph(repo: Repo, given: Path, cwd: Path, to_run: bool) -> GraphFiles:
    """A graph's file comes before a run of the same name. With `to_run`, the file is read as it is now."""
    if given.parent == repo.folder / "tasks":
        return GraphFiles(given, name=str(YamlFile(given).data["name"]))
    name = str(given.relative_to(cwd) if given.is_relative_to(cwd) else given)
    # A run may well be called `test` or `configure`, like a script beside it.
    if (start := last_start(run_folder(repo, name))) and start.graph and not _is_graph(given):
        return _by_name(repo, name, start, to_run)
    if not start and task_file(repo, name).exists() and not _is_graph(given):
        return GraphFiles(task_file(repo, name), name=name)
    if not start and fetched_file(repo, name).exists() and not _is_graph(given):
        return GraphFiles(fetched_file(repo, name), name=name)
    copy = None if to_run else copy_in_use(repo, given)
    if not (
        copy or (given.exists() and not given.is_dir()) or given.suffix in (".yaml", ".yml", ".json", ".md")
    ):
        hint = f"Give a graph's file or a run's name. {suggest(name, run_names(repo))}"
        hint += " `rootrun sync NAME` takes over a run that was published from another clone."
        raise UnknownRun(name, hint)
    return GraphFiles(given, copy=copy)


def copy_in_use(repo: Repo, graph: Path) -> Path | None:
    """The copy that a running drain of this file has made."""
    found, path = [], graph.parent.resolve() / graph.name
    for copy in filter(_is_in_use, repo.folder.glob("graphs/*.yaml")):
        if (start := last_start(repo.folder / "runs" / copy.stem)) and logged_paths(repo, start)[0] == path:
            found.append(copy)
    if len(found) > 1:  # the file has held several graphs, and means the one that it holds now
        found.sort(key=lambda copy: copy != _copy(repo, _name_in(repo, graph) or ""))
    return found[0] if found else None


def has_lost(repo: Repo, file: Path, name: str) -> bool:
    """Whether the file is gone or holds another graph. A file with a mistake in it is still the run's."""
    return not file.exists() or _name_in(repo, file) not in (name, None)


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


def fetched_file(repo: Repo, name: str) -> Path:
    """A graph with no `name` key is named after its file, so the file is named after the run."""
    return repo.folder / FETCHED / slug(name) / f"{name.rpartition('/')[2]}.yaml"


def _by_name(repo: Repo, name: str, start: DrainStarted, to_run: bool) -> GraphFiles:
    """The last drain's copy also stands in for a file that has lost the graph."""
    (graph, config), copy = logged_paths(repo, start), _copy(repo, name)
    assert graph
    if not copy.exists() or (graph.is_file() and graph.read_bytes() == copy.read_bytes()):
        return GraphFiles(graph, config, name)
    use_copy = (_is_in_use(copy) and not to_run) or has_lost(repo, graph, name)
    return GraphFiles(graph, config, name, copy if use_copy else None)


def _is_graph(file: Path) -> bool:
    with suppress(RootrunError):
        return file.is_file() and "nodes" in YamlFile(file, named=["nodes"]).data
    return False


def _name_in(repo: Repo, file: Path) -> str | None:
    with suppress(RootrunError):
        return load_graph(file, repo.root, Config(), to_run=False).name
    return None


def _is_in_use(copy: Path) -> bool:
    return is_locked(copy.with_suffix(".lock"))


def _copy(repo: Repo, name: str) -> Path:
    return repo.folder / "graphs" / f"{slug(name)}.yaml"
