"""A graph of small changes."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from rootrun.paths import Pattern, WriteSet
from rootrun.yamlfile import Many, Section, Text, invalid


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

    @property
    def text(self) -> dict[str, str | list[str]]:
        """What the node asks for. Who does it, and how the file is laid out, are not part of that."""
        return {
            "intent": self.intent,
            "acceptance": list(self.acceptance),
            "writes": sorted(set(self.writes)),
            "deps": sorted(set(self.deps)),
        }

    @property
    def spec(self) -> str:
        """The hash in the Rootrun-Spec trailer. Landed commits hold it, so its recipe is fixed."""
        return hashlib.sha256(json.dumps(self.text, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Graph:
    path: Path
    name: str
    nodes: dict[str, Node]  # in file order
    writes: dict[str, WriteSet]  # declared and implied
    depth: dict[str, int]  # nodes on the longest path that starts at each
    base: str | None = None
    issue: str = ""  # the documents' text, fixed when the graph is read
    plan: str = ""
    hot: WriteSet = field(default_factory=WriteSet)  # `merge` paths: any node may write them, and at once
    implied: dict[str, dict[str, str]] = field(default_factory=dict)  # each node's such paths, with reasons
    plan_path: Path | None = None

    def ancestors(self, id: str) -> list[str]:
        """All that a node depends on, nearest first."""
        found, seen = [id], {id}
        for child in found:
            fresh = [dep for dep in dict.fromkeys(self.nodes[child].deps) if dep not in seen]
            found += fresh
            seen.update(fresh)
        return found[1:]
