"""What every step of a node needs. A step that needs more, such as the gate, takes that as an argument."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Any

from rootrun import events as ev
from rootrun.agents.assignments import RoleAgents
from rootrun.agents.dispatcher import Dispatcher
from rootrun.agents.gate_access import RunGate
from rootrun.agents.turn import A, Check, Repeat, Turn, schema_of
from rootrun.base.text import excerpt
from rootrun.base.writeset import WriteSet
from rootrun.config import Config, Role
from rootrun.graph.implied import Layout
from rootrun.graph.nodes import Node
from rootrun.landing.write_policy import WritePolicy
from rootrun.node.origin import New, origin_of
from rootrun.node.protocol import next_step
from rootrun.node.work import NodeWork
from rootrun.project.view import RunView
from rootrun.record.attempt import Attempt, Dispute
from rootrun.record.log import Log
from rootrun.record.state import NodeRecord
from rootrun.roles.briefs import Briefs
from rootrun.roles.prompting import Brief


@dataclass(frozen=True)
class RunSettings:
    """These are fixed when a drain starts."""

    config: Config
    base: str
    gate_files: WriteSet
    layout: Layout
    briefs: Briefs
    signoff: str  # the trailer to add to each commit, if the config asks for one


@dataclass(frozen=True)
class NodeContext:
    id: str
    settings: RunSettings
    view: RunView
    log: Log
    work: NodeWork
    dispatcher: Dispatcher
    agents: RoleAgents
    ahead: list[str]  # the ancestors that had not landed when the work was last moved to the tip
    may_go_on: Callable[[], bool]  # false once the branch is no longer as the node found it
    step: ev.Step = "commit"  # the one being taken, which stays the same if a revision arrives meanwhile

    @property
    def record(self) -> NodeRecord:
        return self.view.state.nodes[self.id]

    @property
    def definition(self) -> Node:
        return self.view.graph.nodes[self.id]

    @property
    def attempt(self) -> Attempt:
        return self.record.attempt

    @property
    def origin(self) -> New:
        return origin_of(self.attempt)

    @property
    def next_step(self) -> ev.Step:
        fixes, research = self.settings.config.limits.fixes, self.definition.research
        return next_step(self.attempt, fixes, research, revised=bool(self.record.due))

    @property
    def policy(self) -> WritePolicy:
        graph, added = self.view.graph, self.id in self.view.graph.added
        return WritePolicy(
            graph.writes[self.id],
            self.settings.gate_files,
            shared=graph.hot,
            widened=self.attempt.widened,
            replayed=self.origin.paths,
            deny=WriteSet(self.settings.config.deny if added else ()),
            approve=self.definition.approve,
            from_foreman=added and self.id not in self.view.state.added,
            approved=self.attempt.approved,
        )

    @property
    def last_specialist(self) -> str:
        """The label of the specialist that this drain asked last, whether or not it answered."""
        name = self.dispatcher.last_asked.get((self.id, "specialist"), self.agents["specialist"][0])
        return self.dispatcher.registry.get(name).label

    def brief(self, step: str | None = None) -> Brief:
        return self.settings.briefs.step(step or self.step, self.id, self.record)

    async def ask(
        self,
        role: Role,
        brief: Brief,
        facts: dict[str, Any],
        kind: type[A],
        check: Check[A] = None,
        gate: RunGate | None = None,
    ) -> tuple[A, str]:
        """The answer, and the label of the agent that gave it."""
        writes = self.view.graph.writes[self.id] | self.attempt.widened
        node = self.definition.model_dump(mode="json") | {"writes": writes.patterns}
        facts = facts | {"node": node, "guidance": "\n\n".join(self.record.guidance)}
        turn = Turn(
            node=self.id,
            role=role,
            step="amend" if role == "planner" else self.step,
            number=self.record.turn,
            system=self.settings.briefs.system(role),
            prompt=str(brief),
            request={key: value for key, value in facts.items() if value or isinstance(value, list)},
            schema=schema_of(kind),
            early=bool(self.ahead) and role == "specialist",
            continues=brief.continues,
            repeats=tuple(Repeat(*repeat) for repeat in brief.repeats),
        )
        if role != "specialist" and any(role in server.roles for server in self.settings.config.mcp.values()):
            self.work.workspace.invalidate()  # nothing stops an MCP server from writing
        return await self.dispatcher.ask(self.agents, turn, self.work.workspace, kind, check, gate)

    def landed_since(self, since: str, tip: str, ids: Iterable[str]) -> list[str]:
        """The commits of these nodes that lie between two commits, oldest first."""
        commits = {self.view.landed[id] for id in ids if id in self.view.landed}
        return [c for c in self.work.repo.history(tip, since) if c in commits][::-1] if commits else []

    def holds_any(self, paths: Iterable[str]) -> bool:
        """Whether one of these paths is in the write set, and is not one that all nodes may write at once."""
        graph = self.view.graph
        writes = graph.writes[self.id] | self.attempt.widened
        return any(writes.covers(path) and not graph.hot.covers(path) for path in paths)

    def outside_writes(self, number: int) -> ev.Finding | None:
        """The runner's own finding, under this number, if the work changes paths that it may not."""
        if not (paths := self.policy.outside(self.work.changed())):
            return None
        claim = f"The change touches paths outside the write set: {excerpt(', '.join(paths), 2000)}"
        evidence = f"The node's writes are: {', '.join(self.view.graph.writes[self.id].patterns)}"
        raised = {path for dispute in self.attempt.disputes.values() for path in dispute.finding.strays}
        new = self.attempt.rebutted and raised.isdisjoint(paths)
        return ev.Finding(f"F{number}", "high", claim, evidence, paths[0], None, paths, new)


def dispute_facts(disputes: list[Dispute], replied: list[Dispute]) -> dict[str, Any]:
    """For a command agent's request file."""
    findings = [asdict(d.finding) | ({"ruling": d.ruling.reason} if d.ruling else {}) for d in disputes]
    return {"findings": findings, "replies": [asdict(d.reply) for d in replied if d.reply]}
