"""A graph in its repository, with its branch and its log: what every command starts from."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from rootrun.base import masking
from rootrun.base.clock import Clock
from rootrun.base.text import one_line, slug
from rootrun.config import FILE_NAME, Config, load_config
from rootrun.errors import RootrunError, suggest
from rootrun.events import Added, Event, Ruled
from rootrun.git.branch import Branch, Landing
from rootrun.git.repo import Repo
from rootrun.graph.additions import effective_graph
from rootrun.graph.file import load_graph
from rootrun.graph.nodes import Graph, Node
from rootrun.project.checkout import layout
from rootrun.project.graph_files import FETCHED, GraphFiles, find_graph, has_lost, run_folder
from rootrun.record.log import Log


class Project:
    def __init__(
        self,
        graph: Path | Graph,
        config: Path | None = None,
        to_run: bool = False,
        cwd: Path | None = None,
        timed: Callable[[Event, float], None] | None = None,
        clock: Clock | None = None,
    ) -> None:
        self._cwd = cwd or Path.cwd()
        self.repo = Repo(self._cwd)
        if isinstance(graph, Graph):
            self._given, self._files = graph.path, GraphFiles(graph.path)
        else:
            self._given, self._files = graph, find_graph(self.repo, graph, self._cwd, to_run)
        self.config_path = config or self._files.config
        self.config = config_for(self.repo, self.config_path)
        self.layout = layout(self.repo)
        self._to_run = to_run
        self.graph = graph if isinstance(graph, Graph) else self._read_graph()
        self.branch = Branch(self.repo, self.graph.name, self.graph.branch)
        self.folder = run_folder(self.repo, self.graph.name)
        self.refs = f"refs/rootrun/{slug(self.graph.name)}"
        self._open_log(timed, clock)

    def reread(self, subtasks: bool = True) -> None:
        """Read the graph's file again. With `subtasks`, read the log again too, and drop its listeners."""
        self.graph = self._read_graph()
        self.branch = Branch(self.repo, self.graph.name, self.graph.branch)
        if subtasks:
            self._open_log(None, self.log.clock)

    def load(self, graph: Path, to_run: bool = False, copy: Path | None = None) -> Graph:
        fetched = graph.parent.parent == self.repo.folder / FETCHED
        return load_graph(graph, self.repo.root, self.config, to_run, self.layout, copy, fetched)

    def reopened(self) -> "Project":
        """The same run as any other command would find it now."""
        return Project(self._given, self.config_path, cwd=self._cwd)

    def planned_graph(self) -> Graph:
        """The graph without the nodes that have left its file."""
        if not self.graph.left:
            return self.graph
        return effective_graph(self._as_read, self.log.state.additions, self.config, self.layout)

    def known_as(self) -> str:
        """The run's name, if a person has used it or the file no longer leads to the run."""
        lost = self.file_differs() and has_lost(self.repo, self.graph.path, self.graph.name)
        return self.graph.name if lost else self._files.name

    def file_differs(self) -> bool:
        """Whether the graph's file is no longer what was read, or what the running drain read."""
        try:
            return bool(self.graph.source) and self.graph.path.read_bytes() != self.graph.source
        except OSError:
            return True

    def spec_in_file(self, id: str) -> str:
        """The hash of the node's text in the file, which a running drain may not have read."""
        node = self.graph.nodes[id]
        with suppress(RootrunError):
            node = self.load(self.graph.path).nodes.get(id, node) if self.file_differs() else node
        return node.spec

    def command(self, verb: str, id: str | None = None, flags: str = "") -> str:
        """A command line about this run, for a person to paste."""
        config = ["--config", str(self.config_path)] if self.config_path else []
        positional = shlex.join([self.known_as() or str(self.graph.path), *([id] if id else [])])
        options = f"{flags} {shlex.join(config)}".strip()
        words = [options, "--", positional] if id and id.startswith("-") else [positional, options]
        return " ".join(filter(None, ["rootrun", verb, *words]))

    def whereabouts(self) -> tuple[str, str, str]:
        """For the log: the run's name, its graph's file, and the config's if one was named."""

        def place(path: Path | None) -> str:
            # From the root, it survives a move of the repository. A linked worktree has a root of its own.
            whole, root = path and path.parent.resolve() / path.name, self.repo.git_dir.parent
            inside = whole and root == self.repo.root and whole.is_relative_to(root)
            return str(whole.relative_to(root) if whole and inside else whole or "")

        return self.graph.name, place(self.graph.path), place(self.config_path)

    def new_backup(self) -> str:
        """A new name for a backup ref. These names sort by time."""
        return f"{self.refs}/backup/{datetime.now():%Y%m%d-%H%M%S-%f}"

    def latest_backup(self) -> str | None:
        refs = self.repo.refs(f"{self.refs}/backup/")
        return max((ref for ref in refs if ref[-6:].isdigit() and "-work/" not in ref), default=None)

    def work_ref(self, id: str) -> str:
        return f"{self.refs}/work/{slug(id)}"

    def known(self, id: str) -> str:
        if id in self.graph.members:
            hint = f"Name one of: {', '.join(self.graph.members[id])}."
            raise RootrunError(f"Node '{id}' is a parent, and has no work of its own.", hint)
        if id not in self.graph.nodes:
            raise RootrunError(f"The graph has no node '{id}'.", suggest(id, self.graph.nodes))
        return id

    def tip(self) -> str | None:
        """The branch's tip; in a fresh clone, the remote's."""
        return self.repo.ref(self.branch.ref) or (None if self.log.state.drain else self.branch.fetched_tip())

    def base(self) -> str | None:
        """Where the run started, if it has."""
        if self.log.state.drain:
            return self.log.state.drain.base
        tip = self.tip()
        return tip and (self.branch.recorded_base(tip) or tip)

    def landed(self) -> dict[str, Landing]:
        """The branch says what has landed. The log is used only if the branch is gone, as after a merge."""
        tip, base = self.tip(), self.base()
        if tip and base:
            return self.branch.landed(tip, base)
        return {id: Landing(r.commit, "") for id, r in self.log.state.nodes.items() if r.commit}

    def refuse_if_branch_is_gone(self) -> None:
        if not self.tip() and (records := [r for r in self.log.state.nodes.values() if r.commit]):
            name, last = self.branch.name, str(max(records, key=lambda record: record.updated).commit)
            hint = f"Restore it with `git branch {name} {last[:12]}`, or start over with --fresh."
            raise RootrunError(f"The branch {name}, where this run's nodes landed, is gone.", hint)

    def _read_graph(self) -> Graph:
        path, name, copy = self._files.graph, self._files.name, self._files.copy
        graph = self.load(path, self._to_run, copy)
        if name not in ("", graph.name):
            cause = f"{path} is now the graph '{graph.name}'."
            raise RootrunError(cause, f"Give the file of '{name}' instead.")
        return graph

    def _left_nodes(self) -> Iterator[Node]:
        """The nodes that have a commit on the branch, or waiting for a replay, but are not in the file."""
        state, tip, base = self.log.state, self.tip(), self.base()
        if not tip or not base:
            return
        commits = {id: found.commit for id, found in reversed(self.branch.landed(tip, base).items())}
        waiting = [*state.removed, *(state.carrying.commits if state.carrying else ())]
        for id in dict.fromkeys([*commits, *state.nodes]):
            if id in self.graph.nodes or id in self.graph.parents:
                continue
            commit, text = commits.get(id) or state.nodes[id].commit, state.nodes[id].attempt.text
            if not commit or commit not in self.repo.objects:
                continue
            if commit in waiting or self.repo.contains(tip, commit):
                intent = one_line(self.repo.message(commit).partition("\n")[0]) or id
                from_commit = {"intent": intent, "acceptance": "It does as its commit says.", "writes": "."}
                yield Node.from_text(id, text or from_commit)

    def _open_log(self, timed: Callable[[Event, float], None] | None, clock: Clock | None) -> None:
        self.log = Log(self.folder, timed=timed, clock=clock)
        additions, left = self.log.state.additions, list(self._left_nodes())
        self._as_read = self.graph
        self.graph = effective_graph(self.graph, additions, self.config, self.layout, left)
        self.log.listeners.append(self._add_nodes)

    def _add_nodes(self, event: Event) -> None:
        if isinstance(event, Added) or (isinstance(event, Ruled) and event.subtasks):
            self.graph = effective_graph(self.graph, [event], self.config, self.layout)


def config_file(root: Path) -> Path | None:
    return next((path for path in (root / FILE_NAME, root / "rootrun.yml") if path.exists()), None)


def config_for(repo: Repo, named: Path | None) -> Config:
    path = named or config_file(repo.root)
    config = load_config(path) if path else Config()
    keys = (name for agent in config.agents.values() for name in agent.key_names)
    masking.learn(keys, config.forge.token_env)
    return config
