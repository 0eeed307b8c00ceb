"""Giving a turn to the first agent of its role, or to the next one while that agent is unavailable."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from rootrun.agents.assignments import Assignments, RoleAgents
from rootrun.agents.backends import AgentRegistry, Services
from rootrun.agents.gate_access import RunGate, WithGateProgram, gate_tool
from rootrun.agents.tools.project import ProjectTools, Report
from rootrun.agents.tools.skills import Skills, TrackedFiles
from rootrun.agents.turn import A, BoundTool, Check, Turn, TurnContext, TurnFailed, ask
from rootrun.base.text import one_line
from rootrun.config import Config
from rootrun.errors import NeedsPerson, Unavailable
from rootrun.events import Notice, Sided
from rootrun.record.budget import Budget
from rootrun.record.log import Log
from rootrun.workspace import AgentFiles

DOWN_SECONDS = 300  # how long an unavailable agent is skipped, if its vendor gives no time


class Dispatcher:
    """`researcher` is the system prompt of that role."""

    def __init__(self, config: Config, root: Path, log: Log, tracked: TrackedFiles, researcher: str) -> None:
        self.assignments = Assignments(config)
        services = Services(root, log, Budget(log, config.limits), config.limits)
        self.registry = AgentRegistry(self.assignments.agents, services)
        self._tools = ProjectTools(config, root, Skills(tracked), researcher)
        self._log, self._minutes = log, config.limits.turn_minutes
        self.last_asked: dict[tuple[str, str], str] = {}  # an agent's name, by node and role
        self.told: dict[tuple[str, str], int] = {}  # by node and label: the revisions fetched during a turn
        self._down: dict[str, Unavailable] = {}

    def prepare(self, assigned: Iterable[RoleAgents]) -> dict[str, str]:
        """Create the agents, so that any error comes before money is spent. Returns each role's labels."""
        labels: dict[str, dict[str, None]] = {}
        for agents in assigned:
            for role, names in agents.items():
                label = ", then ".join(self.registry.get(name).label for name in names)
                if role not in ("researcher", "planner") or names != agents.get("specialist"):
                    labels.setdefault(role, {})[label] = None
                    for name in names:
                        self.registry.get(name).check_role(role)
        return {role: ", ".join(found) for role, found in labels.items()}

    async def ask(
        self,
        agents: RoleAgents,
        turn: Turn,
        workspace: AgentFiles,
        kind: type[A],
        check: Check[A] = None,
        gate: RunGate | None = None,
    ) -> tuple[A, str]:
        """A valid answer, and the label of the agent that gave it."""
        down: list[Unavailable] = []
        failure = NeedsPerson(f"No {turn.role} is left whose family may take that role on this node.")
        now, why = self._log.clock.now, ""
        for name in filter(partial(self._may_take, agents, turn), agents[turn.role]):
            if name in self._down and now() < (self._down[name].until or 0):
                down.append(self._down[name])
                continue
            if why:
                self._log.append(Notice(f"{name} takes over as {turn.role} of {turn.node}. {why}"))
            self.last_asked[turn.node, turn.role], label = name, self.registry.get(name).label
            try:
                return await self._ask_one(name, agents, turn, workspace, kind, check, gate), label
            except Unavailable as outage:
                if (outage.until or 0) <= now():
                    outage.until = now() + DOWN_SECONDS
                down.append(outage)
                self._down[name], why = outage, one_line(outage.cause, 300)
            except TurnFailed as failed:
                failure, why = failed, one_line(f"{name}: {failed}", 300)
                if turn.early:  # for an early node, failing is a way to say `wait`
                    raise
        raise min(down, key=lambda outage: outage.until or 0) if down else failure

    async def _ask_one(
        self,
        name: str,
        agents: RoleAgents,
        turn: Turn,
        workspace: AgentFiles,
        kind: type[A],
        check: Check[A],
        gate: RunGate | None,
    ) -> A:
        async def research(question: Turn) -> str:
            researchers = list(filter(self._is_api_agent, agents.get("researcher", ()))) or [name]
            return (await self.ask({"researcher": researchers}, question, workspace, Report))[0].report

        def guidance() -> list[str]:
            if turn.role != "specialist":
                return []
            self._log.refresh()
            record = self._log.state.nodes[turn.node]
            self.told[turn.node, self.registry.get(name).label] = len(record.due)
            return record.guidance if record.due else []

        @asynccontextmanager
        async def open_tools() -> AsyncIterator[list[BoundTool]]:
            async with self._tools.open(turn, workspace, research) as tools:
                yield [*tools, gate_tool(gate)] if gate else tools

        agent = self.registry.get(name)
        agent = WithGateProgram(agent, gate) if gate and not self._is_api_agent(name) else agent
        take_turn = partial(
            ask, agent, turn, TurnContext(workspace, open_tools, guidance), kind, self._minutes, check
        )
        family = self._family(name)
        if not _has_fallbacks(agents, turn) or family in self._log.state.nodes[turn.node].sides:
            return await take_turn()
        # The family's role is recorded first, since a kill may come right after its first edit.
        before = await workspace.snapshot() if turn.role == "specialist" else None
        self._log.append(Sided(turn.node, family, turn.role))
        try:
            return await take_turn()
        except (Unavailable, TurnFailed):
            if not before or before == await workspace.snapshot():
                self._log.append(Sided(turn.node, family, None))
            raise

    def _may_take(self, agents: RoleAgents, turn: Turn, name: str) -> bool:
        """No family may both write and review one node, and one must always be left to review it."""
        if not _has_fallbacks(agents, turn):
            return True
        family, sides = self._family(name), self._log.state.nodes[turn.node].sides
        if sides.get(family, turn.role) != turn.role:
            return False
        reviewers = set(map(self._family, agents["reviewer"])) - {family}
        return turn.role == "reviewer" or any(sides.get(other) != "specialist" for other in reviewers)

    def _is_api_agent(self, name: str) -> bool:
        """A researcher shares the worktree of the agent that asks it, so it must have no tools of its own."""
        return self.registry.configs[name].is_api

    def _family(self, name: str) -> str:
        return self.registry.configs[name].trained_by


def _has_fallbacks(agents: RoleAgents, turn: Turn) -> bool:
    """With one specialist and one reviewer, their families were compared when they were assigned."""
    return turn.role in ("specialist", "reviewer") and len([*agents["specialist"], *agents["reviewer"]]) > 2
