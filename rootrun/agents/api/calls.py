"""Makes one model call: reserves its cost, respects rate limits, retries it and charges it."""

import random
from collections.abc import Sequence
from dataclasses import astuple, replace

from rootrun.agents.api.transcript import Transcript
from rootrun.agents.backends import Services
from rootrun.agents.turn import LONGEST_WAIT, Turn
from rootrun.base.text import one_line
from rootrun.errors import RootrunError, Unavailable
from rootrun.events import Acted, Charged, Notice, Usage
from rootrun.models.messages import CallFailed, Completion, Stop, Tool
from rootrun.models.model import Model
from rootrun.models.portable import portable, restored


class Caller:
    def __init__(self, model: Model, services: Services) -> None:
        self.model = model
        self._name, self._server = str(model.config.model), model.endpoint.url
        self._log, self._budget, self._retries = services.log, services.budget, services.limits.retries
        self._clock, self._busy_until = services.log.clock, services.busy_until
        self._warned_about_usage = False

    async def complete(
        self, turn: Turn, system: str, tools: Sequence[Tool], history: Transcript
    ) -> Completion:
        offered = [portable(tool) for tool in tools]
        retry = 0
        while True:
            try:
                reply = await self._once(turn, system, offered, history)
                return replace(reply, calls=[restored(call, tools) for call in reply.calls])
            except CallFailed as failure:
                said = one_line(failure.text, 600)
                if failure.kind == "setup":
                    hint = "Check the agent's key, model id and address, then run the same command again."
                    raise RootrunError(f"{self._name} refused the call. {said}", hint) from None
                if failure.kind in ("rejected", "too_long"):
                    stop: Stop = "rejected" if failure.kind == "rejected" else "context_full"
                    return Completion(stop, said, [], [], None)
                hopeless = failure.kind in ("quota", "down") or failure.retry_after > LONGEST_WAIT
                if hopeless or retry == self._retries:
                    state = "is out of quota" if failure.kind == "quota" else "is unavailable"
                    until = self._clock.now() + failure.retry_after if failure.retry_after else None
                    raise Unavailable(f"{self._name} {state}. {said}", until) from None
                wait = min(max(failure.retry_after, 2**retry * random.uniform(0.5, 1)), LONGEST_WAIT)
                until = self._clock.now() + wait
                if failure.kind == "busy":  # a rate limit on one call holds back all calls to that server
                    self._busy_until[self._server] = max(self._busy_until.get(self._server, 0), until)
                self._log.append(Acted(turn.node, f"retrying in {wait:.0f} s: {said}"))
                await self._clock.sleep_until(until)
                retry += 1

    async def _once(self, turn: Turn, system: str, tools: Sequence[Tool], history: Transcript) -> Completion:
        client = await self.model.connect()
        # No token is shorter than a byte, so this is an upper bound.
        usd = self.model.worst_case(history.tokens(preamble_bytes(system, tools), bytes_per_token=1))
        while self._clock.now() < (until := self._busy_until.get(self._server, 0)):
            await self._clock.sleep_until(until + random.uniform(0, 0.25))
        call = await self._budget.reserve(turn.node, usd)
        usage = None
        try:
            reply = await client.complete(system, tools, history.conversation)
            if usage := _believable(reply.usage):
                usd = self.model.cost(usage)
            elif usd and not self._warned_about_usage:
                self._warned_about_usage = True
                cause = f"{self._name} sent no believable token counts."
                self._log.append(Notice(f"{cause} Such calls are charged their worst case."))
            return replace(reply, usage=usage)
        except CallFailed as failure:
            usd = usd if failure.billable else 0
            raise
        finally:
            # A call whose cost is unknown, a cancelled one included, is charged its reservation.
            self._budget.charge(Charged(turn.node, call, usd, turn.role, self._name, usage))


def preamble_bytes(system: str, tools: Sequence[Tool]) -> int:
    return len(f"{system}{tools}".encode())


def _believable(usage: Usage | None) -> Usage | None:
    if not usage or not all(type(count) is int and count >= 0 for count in astuple(usage)):
        return None
    return usage if usage.output and usage.input >= max(1, usage.cache_read + usage.cache_write) else None
