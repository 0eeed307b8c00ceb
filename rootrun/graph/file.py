"""Reading a graph file, and listing all that is wrong with it at once."""

import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator

from rootrun.config import Config
from rootrun.errors import suggest
from rootrun.graph.implied import Layout
from rootrun.graph.nodes import Graph, Node
from rootrun.paths import WriteSet
from rootrun.yamlfile import Section, Text, Where, YamlFile, invalid

MAX_NODES = 5000
MAX_DOCUMENT_BYTES = 200_000

_BRANCH = re.compile(r"(?!.*(\.\.|\.lock(/|$)|\.$))\w[\w.+-]*(/\w[\w.+-]*)*")


def _branch_name(name: str) -> str:
    if not _BRANCH.fullmatch(name) or len(name) > 100:
        raise invalid(f"'{name}' cannot name a branch.", "Set `name:` to letters, digits, '-' and '_'.")
    return name


class Header(Section):
    name: Annotated[Text, AfterValidator(_branch_name)]
    base: Text | None = None
    issue: Text | None = None
    plan: Text | None = None
    overlap: bool = True
    nodes: Any = None


def load_graph(
    path: Path, root: Path, config: Config, to_run: bool = True, layout: Layout | None = None
) -> Graph:
    """Read a graph. `root` is the user's checkout, where its plan and issue are.

    Those documents, and the agents that nodes name, matter only if it is `to_run`.
    """
    file = YamlFile(path)
    stem = re.sub(r"[^\w.+-]+", "-", path.stem).strip("-.")
    header = file.section(Header, {"name": stem} | file.data, ())
    entries = _entries(file)
    nodes = {}
    for id, (where, data) in entries.items():
        if node := file.section(Node, {"overlap": header.overlap if header else True} | data, where):
            nodes[id] = node
        for role in ("specialist", "reviewer") if to_run else ():
            if isinstance(name := data.get(role), str) and name not in config.agents:
                file.report((*where, role), f"Unknown agent '{name}'.", suggest(name, config.agents))
    depth = _depths(file, entries)
    issue, plan = (_document(file, root, key) if to_run else "" for key in ("issue", "plan"))
    file.raise_problems()
    assert header
    implied = {id: _implied(WriteSet(node.writes), config, layout) for id, node in nodes.items()}
    writes = {id: WriteSet([*node.writes, *implied[id]]) for id, node in nodes.items()}
    hot, plan_path = WriteSet(config.merge), root / header.plan if header.plan else None
    return Graph(path, header.name, nodes, writes, depth, header.base, issue, plan, hot, implied, plan_path)


def _entries(file: YamlFile) -> dict[str, tuple[Where, dict[str, Any]]]:
    """Each node's place and raw data, by id, from a list or a mapping."""
    listed = file.data.get("nodes")
    if not listed or isinstance(listed, str):
        file.report(("nodes",), "The graph has no nodes.", "List them under `nodes:`.")
        return {}
    if len(listed) > MAX_NODES:
        file.report(("nodes",), f"The graph has over {MAX_NODES:,} nodes.", "Split it into several graphs.")
        return {}
    entries: dict[str, tuple[Where, dict[str, Any]]] = {}
    for key, data in listed.items() if isinstance(listed, dict) else enumerate(listed):
        where = ("nodes", key)
        if not isinstance(data, dict):
            file.report(where, "A node must be a mapping.", "Give it id, intent, acceptance and writes.")
            continue
        if isinstance(key, str) and data.setdefault("id", key) != key:
            file.report((*where, "id"), f"Node '{key}' has a second id.", "Remove the `id:` line.")
        id = data.get("id")
        if not isinstance(id, str):
            file.section(Node, data, where)
        elif id.strip() in entries:
            file.report((*where, "id"), f"Duplicate id '{id}'.", "Give each node its own id.")
            file.section(Node, data, where)
        else:
            entries[id.strip()] = where, data
    return entries


def _depths(file: YamlFile, entries: dict[str, tuple[Where, dict[str, Any]]]) -> dict[str, int]:
    """Check the deps, and measure the longest path from each node."""
    edges: dict[str, list[str]] = {id: [] for id in entries}
    for id, (where, data) in entries.items():
        deps = data.get("deps", [])
        for index, dep in enumerate(deps if isinstance(deps, list) else [deps]):
            if not isinstance(dep, str):
                continue
            if dep.strip() in entries:
                edges[id].append(dep.strip())
            else:
                hint = "Write a list: [a, b]." if "," in dep else suggest(dep, entries)
                file.report((*where, "deps", index), f"Node '{id}' depends on unknown node '{dep}'.", hint)
    depth = dict.fromkeys(entries, 1)
    try:
        for id in reversed(list(TopologicalSorter(edges).static_order())):
            for dep in edges[id]:
                depth[dep] = max(depth[dep], depth[id] + 1)
    except CycleError:
        for cycle in _cycles(edges):
            cause = f"These nodes depend on each other in a cycle: {' -> '.join([*cycle, cycle[0]])}."
            file.report(
                (*entries[cycle[0]][0], "deps"), cause, "Remove one of these deps, or join the nodes."
            )
    return depth


def _cycles(deps: dict[str, list[str]]) -> Iterator[list[str]]:
    """One from each knot, where graphlib stops at the first."""
    import networkx as nx

    edges: nx.DiGraph[str] = nx.DiGraph(deps)
    for knot in nx.strongly_connected_components(edges):
        if len(knot) > 1 or edges.has_edge(*knot, *knot):
            first = next(filter(knot.__contains__, deps))
            yield [edge[0] for edge in nx.find_cycle(edges.subgraph(knot), first)]


def _document(file: YamlFile, root: Path, key: str) -> str:
    name = file.data.get(key)
    if not isinstance(name, str):
        return ""
    try:
        if (root / name.strip()).stat().st_size <= MAX_DOCUMENT_BYTES:
            return (root / name.strip()).read_text("utf-8-sig", "replace")
        hint = "It goes into every prompt. Shorten it, and let it point to other files."
        file.report((key,), f"The {key} is over {MAX_DOCUMENT_BYTES:,} bytes.", hint)
    except OSError as error:
        hint = "Give a file's path from the repository root."
        file.report((key,), f"Cannot read the {key} '{name}': {error.strerror}.", hint)
    return ""


def _implied(writes: WriteSet, config: Config, layout: Layout | None) -> dict[str, str]:
    """One implied path may imply another."""
    found = layout.implied(writes) if layout else {}
    for key, paths in config.implies.items():
        if writes.meeting(WriteSet([key])):
            found |= {path: f"the config's rule for {key}" for path in paths if path not in writes.patterns}
    return found and found | _implied(writes | found, config, layout)
