"""Putting a turn to the agent whose role it is, or to the next in line while that one is down."""

import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from rootrun.agents.assignments import Assignments, RoleAgents
from rootrun.agents.registry import AgentRegistry
from rootrun.agents.tools.project import ProjectTools
from rootrun.agents.turn import A, Turn, TurnFailed, ask
from rootrun.base.text import one_line
from rootrun.config import Role
from rootrun.errors import NeedsPerson, RootrunError, Unavailable
from rootrun.events import Notice, Sided

DOWN_SECONDS = 300  # where the vendor does not say for how long

Check = Callable[[A], Awaitable[None]] | None


class Dispatcher:
    """Making one checks every agent in these casts, so that a run fails before it spends."""

    def __init__(
        self,
        casts: Mapping[str, RoleAgents],
        staff: AgentRegistry,
        kit: ProjectTools,
        assignments: Assignments,
    ) -> None:
        names = sorted({name for cast in casts.values() for names in cast.values() for name in names})
        self._agents = {name: staff.hire(name, assignments.agents[name]) for name in names}
        self._casts, self._kit, self._configs = dict(casts), kit, assignments.agents
        self._log, self.aclose = staff.log, staff.aclose
        self._staff, self._assignments = staff, assignments
        self._down: dict[str, Unavailable] = {}
        self._last: dict[tuple[str, Role], str] = {}

    async def ask(self, turn: Turn, kind: type[A], check: Check[A] = None) -> A:
        return await self._first_of(self._casts[turn.node][turn.role], turn, kind, check)

    def adopt(self, node: str, like: str) -> None:
        """Give a new node the cast of another."""
        self._casts[node] = self._casts[like]

    def enlist(self, node: str, specialist: str | None, reviewer: str | None) -> None:
        """RoleAgents a node that a person has added since the drain began."""
        if node in self._casts:
            return
        if unknown := {specialist, reviewer} - {None, *self._configs}:
            cause = f"Node '{node}' names the agent '{unknown.pop()}', which this drain's config lacks."
            raise RootrunError(cause, "Drain again, to read the config afresh.")
        cast = self._assignments.cast(specialist, reviewer)
        for name in {name for names in cast.values() for name in names} - self._agents.keys():
            self._agents[name] = self._staff.hire(name, self._configs[name])
        self._casts[node] = cast

    def label(self, node: str, role: Role) -> str:
        """Of the agent that last had this role's turn, or else would have it."""
        return self._agents[self._last.get((node, role), self._casts[node][role][0])].label

    def summary(self) -> dict[str, str]:
        """For each role, who fills it."""
        labels: dict[str, dict[str, None]] = {}
        for cast in self._casts.values():
            for role, names in cast.items():
                if role not in ("researcher", "planner") or names != cast["specialist"]:
                    labels.setdefault(role, {})[", then ".join(self._agents[n].label for n in names)] = None
        return {role: ", ".join(found) for role, found in labels.items()}

    async def _first_of(self, names: Sequence[str], turn: Turn, kind: type[A], check: Check[A] = None) -> A:
        down: list[Unavailable] = []
        failure = NeedsPerson(f"No {turn.role} is left that keeps writing and review in different families.")
        news = ""
        for name in filter(partial(self._may_take, turn), names):
            if name in self._down and time.time() < (self._down[name].until or 0):
                down.append(self._down[name])
                continue
            if news:
                self._log.append(Notice(f"{name} takes over as {turn.role} of {turn.node}. {news}"))
            try:
                return await self._put(name, turn, kind, check)
            except Unavailable as trouble:
                if (trouble.until or 0) <= time.time():
                    trouble.until = time.time() + DOWN_SECONDS
                down.append(trouble)
                self._down[name], news = trouble, one_line(trouble.cause, 300)
            except TurnFailed as failed:
                if turn.early:  # which means `wait`
                    raise
                failure, news = failed, one_line(f"{name}: {failed}", 300)
        raise min(down, key=lambda trouble: trouble.until or 0) if down else failure

    async def _put(self, name: str, turn: Turn, kind: type[A], check: Check[A]) -> A:
        # A sub-agent shares its asker's worktree, so it must be one whose tools we hold.
        researchers = self._casts[turn.node].get("researcher", ())
        models = [n for n in researchers if not (self._configs[n].command or self._configs[n].cli)]
        turn = replace(turn, equip=partial(self._kit.open, partial(self._first_of, models or [name])))
        self._last[turn.node, turn.role] = name
        family, sides = self._configs[name].trained_by, self._log.state.nodes[turn.node].sides
        if not self._has_choice(turn) or family in sides:
            return await ask(self._agents[name], turn, kind, self._kit.minutes, check)
        # Recorded first, since a kill may come after its first edit.
        before = await turn.workspace.snapshot() if turn.role == "specialist" else None
        self._log.append(Sided(turn.node, family, turn.role))
        try:
            return await ask(self._agents[name], turn, kind, self._kit.minutes, check)
        except (Unavailable, TurnFailed):
            if not before or before == await turn.workspace.snapshot():
                self._log.append(Sided(turn.node, family, None))
            raise

    def _may_take(self, turn: Turn, name: str) -> bool:
        """The family rule: none both writes and reviews one node, and one is always left to review it."""
        if not self._has_choice(turn):
            return True
        family, sides = self._configs[name].trained_by, self._log.state.nodes[turn.node].sides
        if sides.get(family, turn.role) != turn.role:
            return False
        reviewers = {self._configs[n].trained_by for n in self._casts[turn.node]["reviewer"]} - {family}
        return turn.role == "reviewer" or any(sides.get(other) != "specialist" for other in reviewers)

    def _has_choice(self, turn: Turn) -> bool:
        """With one specialist and one reviewer, assignments has settled the family rule."""
        cast = self._casts[turn.node]
        return turn.role in ("specialist", "reviewer") and len([*cast["specialist"], *cast["reviewer"]]) > 2
