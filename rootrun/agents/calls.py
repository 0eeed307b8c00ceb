"""One model call as the run sees it: reserved, retried and charged."""

import random
from collections.abc import Sequence
from dataclasses import replace

import anyio

from rootrun.agents.transcript import Transcript
from rootrun.agents.turn import Turn
from rootrun.errors import NeedsPerson, Paused, RootrunError
from rootrun.events import Acted, Charged, Usage
from rootrun.models.messages import CallFailed, Completion, Tool
from rootrun.models.model import Model
from rootrun.record.budget import Budget
from rootrun.record.log import Log
from rootrun.text import one_line

LONGEST_WAIT = 120


class Rejected(NeedsPerson):
    """This conversation cannot go on, though a new one might."""


class Caller:
    def __init__(self, model: Model, log: Log, budget: Budget, retries: int) -> None:
        self.model = model
        self._log = log
        self._budget = budget
        self._retries = retries

    async def complete(
        self, turn: Turn, system: str, tools: Sequence[Tool], history: Transcript
    ) -> Completion:
        name = self.model.config.model
        retry = 0
        while True:
            try:
                return await self._once(turn, system, tools, history)
            except CallFailed as failure:
                said = one_line(failure.text, 600)
                if failure.kind == "setup":
                    hint = "Check the agent's key, model id and address, then run the same command again."
                    raise RootrunError(f"{name} refused the call. {said}", hint) from None
                if failure.kind == "rejected":
                    raise Rejected(f"{name} rejected the {turn.role}'s request. {said}") from None
                if failure.kind == "quota" or retry == self._retries or failure.retry_after > LONGEST_WAIT:
                    state = "is out of quota" if failure.kind == "quota" else "is unavailable"
                    hint = "The work is saved. Run the same command when that has passed."
                    raise Paused(f"{name} {state}. {said}", hint) from None
                wait = min(max(failure.retry_after, 2**retry * random.uniform(0.5, 1)), LONGEST_WAIT)
                self._log.append(Acted(turn.node, f"retrying in {wait:.0f} s: {said}"))
                await anyio.sleep(wait)
                retry += 1

    async def _once(self, turn: Turn, system: str, tools: Sequence[Tool], history: Transcript) -> Completion:
        wire = self.model.wire
        usd = self.model.worst_case(history.most_tokens(len(system.encode()) + len(str(tools))))
        call = await self._budget.reserve(turn.node, usd)
        usage = None
        try:
            reply = await wire.complete(system, tools, history.messages)
            if usage := _believable(reply.usage):
                usd = self.model.cost(usage)
            return replace(reply, usage=usage)
        except CallFailed as failure:
            usd = usd if failure.billable else 0
            raise
        finally:
            # A call whose cost is unknown, a cancelled one included, is charged its reservation.
            self._budget.charge(Charged(turn.node, call, usd, turn.role, str(self.model.config.model), usage))


def _believable(usage: Usage | None) -> Usage | None:
    if not usage or min(usage.input, usage.output) <= 0 or min(usage.cache_read, usage.cache_write) < 0:
        return None
    return usage if usage.cache_read + usage.cache_write <= usage.input else None
