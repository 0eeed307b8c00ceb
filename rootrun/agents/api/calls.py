"""Makes one model call: reserves its cost, respects rate limits, retries it and charges it."""

import random
import re
from collections.abc import Sequence
from dataclasses import astuple, replace

from rootrun.agents.api.transcript import Transcript
from rootrun.agents.backends import Services
from rootrun.agents.turn import LONGEST_WAIT, Turn
from rootrun.base.text import one_line
from rootrun.errors import RootrunError, Unavailable
from rootrun.events import Acted, Charged, Notice, Usage
from rootrun.models.failures import CallFailed, setup_hint, token_allowance
from rootrun.models.messages import Completion, Stop, Tool
from rootrun.models.model import Model
from rootrun.models.portable import portable, restored
from rootrun.models.vision import visible_to

_CHECK_ALL = "Check the agent's key, model id and address"
_RAISE_ALLOWANCE = "Lower the agent's `max_tokens`, or get a higher rate limit from the vendor"


class Caller:
    def __init__(self, model: Model, services: Services) -> None:
        self.model = model
        self._name, self._server = str(model.config.model), model.endpoint.url
        self._log, self._budget, self._retries = services.log, services.budget, services.limits.retries
        self._clock, self._busy_until = services.log.clock, services.busy_until
        self._warned_about_usage = False
        self._has_replied = False
        self._first_rejected: dict[str, str] = {}  # the node, by what the vendor said

    async def complete(
        self, turn: Turn, system: str, tools: Sequence[Tool], history: Transcript
    ) -> Completion:
        offered = [portable(tool) for tool in tools]
        retry = 0
        while True:
            try:
                reply = await self._once(turn, system, offered, history)
                self._has_replied = True
                return replace(reply, calls=[restored(call, tools) for call in reply.calls])
            except CallFailed as failure:
                said = one_line(failure.text, 600)
                if remedy := self._remedy(failure, turn, history):
                    hint = f"{remedy}, then run the same command again."
                    raise RootrunError(f"{self._name} refused the call. {said}", hint) from None
                if allowance := token_allowance(failure.text):  # so that later hand-overs come in time
                    self.model.room = min(self.model.room, allowance)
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

    def _remedy(self, failure: CallFailed, turn: Turn, history: Transcript) -> str:
        """What a person must do about a failure that every node would meet. For any other, ''."""
        if failure.kind == "setup":
            cloud = self.model.endpoint.cloud
            usual = f"{cloud.log_in}. Check that the account may use the model" if cloud else _CHECK_ALL
            return setup_hint(failure.text) or usual
        if self._has_replied or any(isinstance(m, Completion) and m.wire for m in history.conversation):
            return ""
        if token_allowance(failure.text):
            return _RAISE_ALLOWANCE
        if failure.kind != "rejected":
            return ""
        # No list has every vendor's wording, but two nodes that open with the same rejection share a cause.
        wording = re.sub(r"\w*\d\w*", "", failure.text)  # without request ids
        return _CHECK_ALL if self._first_rejected.setdefault(wording, turn.node) != turn.node else ""

    async def _once(self, turn: Turn, system: str, tools: Sequence[Tool], history: Transcript) -> Completion:
        client = await self.model.connect()
        # No token is shorter than a byte, so this is an upper bound.
        tokens = history.tokens(preamble_bytes(system, tools), bytes_per_token=1)
        usd = self.model.worst_case(tokens)
        while self._clock.now() < (until := self._busy_until.get(self._server, 0)):
            await self._clock.sleep_until(until + random.uniform(0, 0.25))
        call = await self._budget.reserve(turn.node, usd)
        usage = None
        try:
            messages = visible_to(self.model.endpoint.model, history.conversation)
            reply = await client.complete(system, tools, messages)
            self.model.expect(reply.tier, reply.region)
            if usage := _believable(reply.usage, may_be_empty=reply.stop == "malformed"):
                usd = self.model.cost(usage, reply.tier, reply.region)
            elif usd and not self._warned_about_usage:
                self._warned_about_usage = True
                cause = f"{self._name} sent no believable token counts."
                self._log.append(Notice(f"{cause} Such calls are charged their worst case."))
            return replace(reply, usage=usage)
        except CallFailed as failure:
            if usage := _believable(failure.usage, may_be_empty=failure.billable != "everything"):
                usd = self.model.dearest(usage)
            elif failure.billable != "everything":
                usd = self.model.worst_case(tokens, replies=False) if failure.billable == "input" else 0
            raise
        finally:
            # A call whose cost is unknown, a cancelled one included, is charged its reservation.
            self._budget.charge(Charged(turn.node, call, usd, turn.role, self._name, usage))


def preamble_bytes(system: str, tools: Sequence[Tool]) -> int:
    return len(f"{system}{tools}".encode())


def _believable(usage: Usage | None, may_be_empty: bool) -> Usage | None:
    if not usage or not all(type(count) is int and count >= 0 for count in astuple(usage)):
        return None
    has_input = usage.input >= max(1, usage.cache_read + usage.cache_write)
    return usage if has_input and (usage.output or may_be_empty) else None
