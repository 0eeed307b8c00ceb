"""Putting prompts together. The wording is in prompts/; this file adds the facts."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from rootrun.events import Step
from rootrun.graph.nodes import Graph
from rootrun.record.state import Attempt, Dispute
from rootrun.text import excerpt

DOCUMENT_CHARACTERS = 200_000


@dataclass
class Brief:
    """One step's prompt."""

    parts: list[str] = field(default_factory=list)

    def add(self, title: str, *paragraphs: str) -> None:
        self.parts += [f"## {title}", *paragraphs]

    def __str__(self) -> str:
        # File names that are not UTF-8 arrive as lone surrogates, which no wire can carry.
        return "\n\n".join(filter(None, self.parts)).encode(errors="replace").decode()


class Briefs:
    """The prompts and documents, read once so that they cannot change during a drain."""

    def __init__(self, graph: Graph, root: Path) -> None:
        self._graph = graph
        self.wording = wording()
        self.version = hashlib.sha256(repr(self.wording).encode()).hexdigest()[:12]
        self._guide = guide(root)
        self.system = cache(self._system)

    def _system(self, role: str) -> str:
        """It is the same for every node, so that they share one cached prefix."""
        documents = self._guide | {"The requirements": self._graph.issue, "The plan": self._graph.plan}
        if role == "foreman":
            documents["The whole graph"] = "\n\n".join(map(self.node, self._graph.nodes))
        return system_prompt(role, documents)

    def step(self, step: Step, id: str, attempt: Attempt) -> Brief:
        """The start of a step's prompt: what to do, the node, and what a person has said about it."""
        brief = Brief([f"# Step: {step} (node {id})", self.wording[step]])
        brief.add("The node", self.node(id, attempt.widened))
        if attempt.guidance:
            lead = (
                "The developer said this about the node, newest last. It outranks the node and any finding."
            )
            brief.add("Guidance", lead, *map(quoted, attempt.guidance))
        return brief

    def node(self, id: str, widened: Iterable[str] = ()) -> str:
        writes = [*self._graph.writes[id].patterns, *widened]
        return f"Node: {id}\n{node_text(self._graph.nodes[id].text | {'writes': writes})}"


@cache
def wording() -> dict[str, str]:
    files = sorted(Path(__file__).with_name("prompts").glob("*.md"))
    return {file.stem: file.read_text("utf-8").strip() for file in files}


def guide(root: Path) -> dict[str, str]:
    guides = [root / name for name in ("AGENTS.md", "CLAUDE.md") if (root / name).is_file()]
    return (
        {"The repository's guide for agents": guides[0].read_text("utf-8-sig", "replace")} if guides else {}
    )


def system_prompt(role: str, documents: dict[str, str]) -> str:
    brief = Brief([wording()[role]])
    for title, text in documents.items():
        if text.strip():
            brief.add(title, quoted(excerpt(text, DOCUMENT_CHARACTERS)))
    return str(brief)


def node_text(text: dict[str, Any]) -> str:
    lines = [f"Intent: {text['intent']}", "Acceptance:", *(f"- {item}" for item in text["acceptance"])]
    lines.append(f"Write set: {', '.join(text['writes'])}")
    return "\n".join(lines + ([f"After: {', '.join(text['deps'])}"] if text["deps"] else []))


def disputes_text(disputes: Iterable[Dispute]) -> str:
    """Findings with their rulings and replies, as agents, notes and people all see them."""
    blocks = []
    for dispute in disputes:
        finding, ruling, reply = dispute.finding, dispute.ruling, dispute.reply
        place = f" {finding.path}{f':{finding.line}' if finding.line else ''}" if finding.path else ""
        lines = [
            f"{finding.id} ({finding.severity}){place}: {finding.claim}",
            f"Evidence: {finding.evidence}",
        ]
        if ruling:
            lines.append(f"Foreman {'upheld' if ruling.uphold else 'dismissed'}: {ruling.reason}")
        if reply:
            lines.append(f"Specialist {reply.action}: {reply.note}")
        blocks.append("\n".join(lines).replace("\n", "\n  "))
    return "\n\n".join(blocks)


def quoted(text: str) -> str:
    """The text in a fence that nothing inside it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}"
