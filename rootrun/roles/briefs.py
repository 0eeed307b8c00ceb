"""Assembles prompts. The wording is in prompts/; this file adds the facts."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from rootrun.base.text import quoted
from rootrun.graph.nodes import Graph
from rootrun.record.attempt import Dispute
from rootrun.record.state import NodeRecord
from rootrun.roles.prompting import Brief, Prompts

_GUIDANCE = "The developer said this about the node, newest last. It outranks the node and any finding."


class Briefs:
    """Each step's prompt for one graph."""

    def __init__(self, graph: Callable[[], Graph], prompts: Prompts) -> None:
        """`graph` returns the graph as it is at the moment, since nodes can be added during a run."""
        self._graph = graph
        self.prompts = prompts
        self.wording = prompts.wording
        self.system = cache(self._system)

    def _system(self, role: str) -> str:
        """A role's system prompt. It is the same for every node, so that they share one cached prefix."""
        documents = {"The requirements": self._graph().issue, "The plan": self._graph().plan}
        if role in ("foreman", "planner"):
            documents["The whole graph"] = self.whole_graph()
        return self.prompts.system(role, documents)

    def step(self, step: str, id: str, record: NodeRecord) -> Brief:
        """The start of a step's prompt: what to do, the node, and what a person has said about it."""
        # revise.md is the planner's prompt.
        wording = self.wording["revision" if step == "revise" else step]
        brief = Brief([f"# Step: {step} (node {id})", wording])
        # An edited node may be back at an earlier text, which the conversation holds but has moved on from.
        add = brief.add if step in ("implement", "revise") or record.attempt.earlier_text else brief.add_once
        add("The node", self.node(id, record.attempt.widened))
        if record.guidance:
            brief.add("Guidance", _GUIDANCE, *map(quoted, record.guidance))
        return brief

    def whole_graph(self) -> str:
        return "\n\n".join(map(self.node, self._graph().nodes))

    def node(self, id: str, widened: Iterable[str] = ()) -> str:
        writes = [*self._graph().writes[id].patterns, *widened]
        return f"Node: {id}\n{node_text(self._graph().nodes[id].text | {'writes': writes})}"


def node_text(text: dict[str, Any]) -> str:
    lines = [f"Intent: {text['intent']}", "Acceptance:", *(f"- {item}" for item in text["acceptance"])]
    lines += [f"Part of {parent}" for parent in text.get("part_of", ())]
    lines.append(f"Write set: {', '.join(text['writes'])}")
    return "\n".join(lines + ([f"After: {', '.join(text['deps'])}"] if text["deps"] else []))


def disputes_text(disputes: Iterable[Dispute]) -> str:
    """Findings with their rulings and replies, as agents, notes and people all see them."""
    blocks = []
    for dispute in disputes:
        finding, ruling, reply = dispute.finding, dispute.ruling, dispute.reply
        place = f" {finding.path}{f':{finding.line}' if finding.line else ''}" if finding.path else ""
        heading = f"{finding.id} ({finding.severity}{', new' if finding.new else ''}){place}: {finding.claim}"
        lines = [heading, f"Evidence: {finding.evidence}"]
        if ruling:
            lines.append(f"Foreman {'upheld' if ruling.uphold else 'dismissed'}: {ruling.reason}")
        if reply:
            lines.append(f"Specialist {reply.action}: {reply.note}")
        blocks.append("\n".join(lines).replace("\n", "\n  "))
    return "\n\n".join(blocks)
