"""A graph of small changes."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from rootrun.base.writeset import Pattern, WriteSet
from rootrun.base.yamlfile import Many, Section, Text, invalid


def _one_line(id: str) -> str:
    if not id.isprintable() or len(id) > 100:
        raise invalid(f"{id!r} cannot be an id.", "Use one line of at most 100 printable characters.")
    return id


def _not_empty(items: tuple[str, ...]) -> tuple[str, ...]:
    if not items:
        raise invalid("This list is empty.", "A node needs at least one entry in acceptance and in writes.")
    return items


class Node(Section):
    id: Annotated[Text, AfterValidator(_one_line)]
    intent: Text
    acceptance: Annotated[Many[Text], AfterValidator(_not_empty)]
    writes: Annotated[Many[Pattern], AfterValidator(_not_empty)]
    deps: Many[Text] = ()
    reads: Many[Pattern] = ()
    overlap: bool = True
    specialist: Text | None = None
    reviewer: Text | None = None
    research: bool = False
    approve: bool = False
    tests_first: Annotated[bool | Text, Field(union_mode="left_to_right")] = False  # true: use the hook
    _part_of: tuple[str, ...] = ()

    def within(self, parents: Sequence["Node"]) -> "Node":
        """A copy that inherits its parents' deps, and whose text includes their intent and acceptance."""
        node = self.model_copy(update={"deps": (*self.deps, *(dep for p in parents for dep in p.deps))})
        node._part_of = tuple(" ".join([f"{p.id}: {p.intent}", *p.acceptance]) for p in parents)
        return node

    @staticmethod
    def from_text(id: str, text: dict[str, Any]) -> "Node":
        node = Node(id=id, **{key: value for key, value in text.items() if key != "part_of"})
        node._part_of = tuple(text.get("part_of", ()))
        return node

    @property
    def text(self) -> dict[str, str | list[str]]:
        """What the node asks for. Who does it, and how the file is laid out, are not part of that."""
        text: dict[str, str | list[str]] = {
            "intent": self.intent,
            "acceptance": list(self.acceptance),
            "writes": sorted(set(self.writes)),
            "deps": sorted(set(self.deps)),
        }
        return text | {"part_of": list(self._part_of)} if self._part_of else text

    @property
    def spec(self) -> str:
        """The hash in the Rootrun-Spec trailer. Landed commits store it, so its formula cannot change."""
        return hashlib.sha256(json.dumps(self.text, sort_keys=True).encode()).hexdigest()[:16]


class Parent(Node):
    """A node that contains other nodes and makes no commit. They inherit its settings and its deps."""

    acceptance: Many[Text] = ()
    writes: Many[Pattern] = ()
    nodes: Any = None


@dataclass(frozen=True)
class Graph:
    path: Path
    name: str
    nodes: dict[str, Node]  # in file order; parents are not among them
    writes: dict[str, WriteSet]  # declared and implied
    depth: dict[str, int]  # the length of the longest chain of dependants from each node, including itself
    base: str | None = None
    issue: str = ""  # the documents' text, fixed when the graph is read
    plan: str = ""
    hot: WriteSet = field(default_factory=WriteSet)  # `merge` paths, which all nodes may write concurrently
    implied: dict[str, dict[str, str]] = field(default_factory=dict)  # by node: each path and its reason
    plan_path: Path | None = None
    deps: dict[str, list[str]] = field(default_factory=dict)  # including inherited deps and subtasks
    parents: dict[str, Parent] = field(default_factory=dict)
    members: dict[str, list[str]] = field(default_factory=dict)  # the nodes inside each parent, at any depth
    added: dict[str, str] = field(default_factory=dict)  # nodes from the log, each with its origin or ""
    branch: str | None = None  # if it is not to be rootrun/<name>
    left: set[str] = field(default_factory=set)  # nodes that have a commit, but are no longer in the file
    source: bytes = b""  # the file as it was read
    issue_path: str | None = None  # as the file gives it

    def __post_init__(self) -> None:
        for id, node in self.nodes.items():
            self.deps.setdefault(id, list(dict.fromkeys(node.deps)))

    def add(self, node: Node, origin: str, implied: dict[str, str]) -> None:
        """Add a node. A subtask of `origin` lands after that node and before that node's dependants."""
        for id, deps in self.deps.items():
            if origin in deps and self.added.get(id) != origin:
                deps.append(node.id)
        for members in self.members.values():
            if origin in members:
                members.append(node.id)
        named = (id for dep in node.deps for id in self.members.get(dep, [dep]))
        # A dep may since have been removed from the file.
        self.deps[node.id] = [id for id in dict.fromkeys(named) if id in self.nodes]
        self.nodes[node.id], self.added[node.id] = node, origin
        self.writes[node.id], self.implied[node.id] = WriteSet([*node.writes, *implied]), implied
        self.depth[node.id], deeper = self.depth.get(origin, 1), [node.id]
        for id in deeper:
            for dep in self.deps[id]:
                if self.depth[dep] <= self.depth[id]:
                    self.depth[dep] = self.depth[id] + 1
                    deeper.append(dep)

    def ancestors(self, id: str) -> list[str]:
        """The nodes that a node depends on, directly or indirectly, nearest first."""
        found, seen = [id], {id}
        for child in found:
            fresh = [dep for dep in self.deps[child] if dep not in seen]
            found += fresh
            seen.update(fresh)
        return found[1:]

    def with_dependants(self, ids: Iterable[str]) -> dict[str, str]:
        """These nodes and all that depend on them, each with the one of `ids` that it leads back to."""
        found = {id: id for id in ids}
        for id in sorted(self.nodes, key=lambda id: -self.depth[id]) if found else ():  # deps first
            if cause := next((found[dep] for dep in self.deps[id] if dep in found), None):
                found.setdefault(id, cause)
        return found

    def with_deps(self, ids: Iterable[str]) -> set[str]:
        """These nodes, or the nodes inside those that are parents, and all that they depend on."""
        named = [member for id in ids for member in self.members.get(id, [id]) if member in self.nodes]
        return {found for id in named for found in (id, *self.ancestors(id))}
