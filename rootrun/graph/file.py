"""Reads a graph file, and reports all of its problems at once."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator

from rootrun.base.writeset import WriteSet
from rootrun.base.yamlfile import Section, Text, Where, YamlFile, invalid
from rootrun.config import Config
from rootrun.errors import FileError, Problem, suggest
from rootrun.graph.implied import Layout
from rootrun.graph.nodes import Graph, Node, Parent

MAX_NODES = 5000
MAX_DOCUMENT_BYTES = 200_000

_INHERITED = Node.model_fields.keys() - {"id", "intent", "acceptance", "deps"}
_BRANCH = re.compile(r"(?!.*(\.\.|\.lock(/|$)|\.$))\w[\w.+-]*(/\w[\w.+-]*)*")


def _branch_name(name: str) -> str:
    if not _BRANCH.fullmatch(name) or len(name) > 100:
        raise invalid(f"'{name}' cannot name a branch.", "Use letters, digits, '-', '_' and '/'.")
    return name


class Header(Section):
    name: Annotated[Text, AfterValidator(_branch_name)]
    branch: Annotated[Text, AfterValidator(_branch_name)] | None = None
    base: Text | None = None
    issue: Text | None = None
    plan: Text | None = None
    overlap: bool = True
    nodes: Any = None


@dataclass(frozen=True)
class _Entry:
    where: Where
    data: dict[str, Any]  # not yet validated
    within: tuple[str, ...]  # the ids of its parents, outermost first


def _read(path: Path) -> YamlFile:
    """A plan is easily given in place of its graph, and YAML's own errors would not say so."""
    if path.suffix.lower() != ".md":
        return YamlFile(path, named=["nodes"])
    with suppress(FileError):
        if "nodes" in (file := YamlFile(path, named=["nodes"])).data:
            return file
    hint = "If it is a plan, make a graph from it with `rootrun graph PLAN -o GRAPH`."
    raise FileError(str(path), [Problem(1, "This is a Markdown document, and not a graph.", hint)])


def load_graph(
    path: Path,
    root: Path,
    config: Config,
    to_run: bool = True,
    layout: Layout | None = None,
    copy: Path | None = None,
    fetched: bool = False,
) -> Graph:
    """Read a graph. `root` is the user's checkout, where its plan and issue are.

    The plan, the issue and the agents that nodes name are checked only if `to_run` is set.
    If `copy` is given, it is read in place of `path`.
    A `fetched` graph came from a remote. Its documents are beside it, so that it cannot name a user's file.
    """
    file = _read(copy or path)
    stem = re.sub(r"[^\w.+-]+", "-", path.stem).strip("-.")
    header = file.section(Header, {"name": stem} | file.data, ())
    entries: dict[str, _Entry] = {}
    top = {"nodes": file.data.get("nodes"), "overlap": header.overlap if header else True}
    _collect(file, entries, top, (), ())
    nodes, parents = {}, {}
    for id, entry in entries.items():
        if "nodes" not in entry.data and (node := file.section(Node, entry.data, entry.where)):
            nodes[id] = node
        elif "nodes" in entry.data and (parent := file.section(Parent, entry.data, entry.where)):
            parents[id] = parent.model_copy(update={"nodes": None})
        for role in ("specialist", "reviewer"):
            if to_run and isinstance(name := entry.data.get(role), str) and name not in config.agents:
                file.report((*entry.where, role), f"Unknown agent '{name}'.", suggest(name, config.agents))
    members: dict[str, list[str]] = {id: [] for id, entry in entries.items() if "nodes" in entry.data}
    for id, entry in entries.items():
        if id not in members:
            for outer in entry.within:
                members[outer].append(id)
    deps = _deps(file, entries, members)
    depth = _depths(file, entries, deps)
    named = (key for key in ("issue", "plan") if isinstance(file.data.get(key), str))
    documents = {
        key: path.with_name(f"{key}.md") if fetched else root / file.data[key].strip() for key in named
    }
    issue, plan = (_document(file, key, documents.get(key)) if to_run else "" for key in ("issue", "plan"))
    file.raise_problems()
    assert header
    for id, node in nodes.items():
        if within := entries[id].within:
            nodes[id] = node.within([parents[outer] for outer in within])
    implied = {id: implied_by(WriteSet(node.writes), config, layout) for id, node in nodes.items()}
    writes = {id: WriteSet([*node.writes, *implied[id]]) for id, node in nodes.items()}
    return Graph(
        path,
        header.name,
        nodes,
        writes,
        depth,
        base=header.base,
        issue=issue,
        plan=plan,
        hot=WriteSet(config.merge),
        implied=implied,
        plan_path=documents.get("plan"),
        issue_path=header.issue,
        deps=deps,
        parents=parents,
        members=members,
        branch=header.branch,
        source=file.raw,
    )


def _collect(
    file: YamlFile, entries: dict[str, _Entry], parent: dict[str, Any], at: Where, within: tuple[str, ...]
) -> None:
    """Add the nodes inside a parent, or at the top of the file. They may be a list or a mapping."""
    listed, at = parent.get("nodes"), (*at, "nodes")
    if not listed or isinstance(listed, str):
        cause = f"The {'node' if within else 'graph'} has no nodes."
        return file.report(at, cause, "List them under `nodes:`.")
    if len(entries) + len(listed) > MAX_NODES:
        return file.report(at, f"The graph has over {MAX_NODES:,} nodes.", "Split it into several graphs.")
    defaults = {key: parent[key] for key in _INHERITED & parent.keys()}
    for key, data in listed.items() if isinstance(listed, dict) else enumerate(listed):
        where = (*at, key)
        if not isinstance(data, dict):
            file.report(where, "A node must be a mapping.", "Give it id, intent, acceptance and writes.")
            continue
        if isinstance(key, str) and data.setdefault("id", key) != key:
            file.report((*where, "id"), f"Node '{key}' has a second id.", "Remove the `id:` line.")
        id, data = data.get("id"), defaults | data
        if isinstance(id, str) and (id := id.strip()) not in entries:
            entries[id] = _Entry(where, data, within)
            if "nodes" in data:
                _collect(file, entries, data, where, (*within, id))
            continue
        if isinstance(id, str):
            file.report((*where, "id"), f"Duplicate id '{id}'.", "Give each node its own id.")
        file.section(Parent if "nodes" in data else Node, data, where)


def _deps(file: YamlFile, entries: dict[str, _Entry], members: dict[str, list[str]]) -> dict[str, list[str]]:
    """A node inherits its parents' deps, and depending on a parent means depending on all nodes inside it."""
    own: dict[str, list[str]] = {id: [] for id in entries}
    for id, entry in entries.items():
        deps = entry.data.get("deps", [])
        for index, dep in enumerate(deps if isinstance(deps, list) else [deps]):
            if not isinstance(dep, str):
                continue
            if dep.strip() in entries:
                own[id] += members.get(dep.strip(), [dep.strip()])
            else:
                cause = f"Node '{id}' depends on unknown node '{dep}'."
                hint = "Write a list: [a, b]." if "," in dep else suggest(dep, entries.keys() - {id})
                file.report((*entry.where, "deps", index), cause, hint)
    return {
        id: list(dict.fromkeys(dep for outer in (id, *entry.within) for dep in own[outer]))
        for id, entry in entries.items()
        if id not in members
    }


def _depths(file: YamlFile, entries: dict[str, _Entry], deps: dict[str, list[str]]) -> dict[str, int]:
    """Refuse cycles, and measure the longest path from each node."""
    depth = dict.fromkeys(deps, 1)
    try:
        for id in reversed(list(TopologicalSorter(deps).static_order())):
            for dep in deps[id]:
                depth[dep] = max(depth[dep], depth[id] + 1)
    except CycleError:
        for cycle in _cycles(deps):
            cause = f"These nodes depend on each other in a cycle: {' -> '.join([*cycle, cycle[0]])}."
            hint = "Remove one of these deps, or merge the nodes into one."
            file.report((*entries[cycle[0]].where, "deps"), cause, hint)
    return depth


def _cycles(deps: dict[str, list[str]]) -> Iterator[list[str]]:
    """One cycle from each strongly connected component. graphlib reports only the first that it finds."""
    import networkx as nx

    edges: nx.DiGraph[str] = nx.DiGraph(deps)
    for component in nx.strongly_connected_components(edges):
        if len(component) > 1 or edges.has_edge(*component, *component):
            first = next(filter(component.__contains__, deps))
            yield [edge[0] for edge in nx.find_cycle(edges.subgraph(component), first)]


def _document(file: YamlFile, key: str, path: Path | None) -> str:
    if not path:
        return ""
    try:
        if path.stat().st_size <= MAX_DOCUMENT_BYTES:
            return path.read_text("utf-8-sig", "replace")
        hint = "It goes into every prompt. Shorten it, and let it point to other files."
        file.report((key,), f"The {key} is over {MAX_DOCUMENT_BYTES:,} bytes.", hint)
    except OSError as error:
        hint = "Give a file's path from the repository root."
        file.report((key,), f"Cannot read the {key} '{file.data[key]}': {error.strerror}.", hint)
    return ""


def implied_by(writes: WriteSet, config: Config, layout: Layout | None) -> dict[str, str]:
    """The paths that `writes` implies, each with a reason. An implied path may in turn imply others."""
    found = layout.implied(writes) if layout else {}
    for key, paths in config.implies.items():
        if writes.meeting(WriteSet([key])):
            found |= {path: f"the config's rule for {key}" for path in paths if path not in writes.patterns}
    return found | implied_by(writes | found, config, layout) if found else {}
