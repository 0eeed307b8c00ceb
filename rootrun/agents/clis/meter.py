"""Charging a CLI's usage as it is reported, so that a kill loses no more than the call in flight."""

import uuid
from dataclasses import astuple, replace

from rootrun.agents.backends import Services
from rootrun.agents.clis.adapter import Adapter
from rootrun.agents.clis.session import NOTHING, Session
from rootrun.agents.clis.stream import Used
from rootrun.agents.turn import Turn
from rootrun.config.vendors import VENDORS
from rootrun.events import Charged, Notice, Usage
from rootrun.models.model import Model


class Meter:
    def __init__(self, name: str, cli: Adapter, services: Services) -> None:
        self._name = f"{cli.vendor}:{cli.model}"
        self._prices = prices(name, cli)
        self._free = bool(self._prices and not self._prices.worst_case(1))
        self._reports_cost = cli.reports_cost and not self._free
        self._log, self._budget = services.log, services.budget

    async def admit(self, turn: Turn) -> None:
        """Only its reports may show that an agent charges, so the limits apply once a run has spent."""
        if (self._prices and not self._free) or (self._reports_cost and self._log.state.spend):
            await self._budget.admit(turn.node)

    def count(self, turn: Turn, session: Session, used: Used) -> bool:
        """Charge the part of a session's total that is new, and say whether there was any."""
        counts = zip(astuple(used.total), astuple(session.charged), strict=True)
        usage = Usage(*(max(0, now - before) for now, before in counts))
        # Cached tokens are part of the input, even if a server reports fewer input tokens than that.
        billed = replace(usage, input=max(usage.input, usage.cache_read + usage.cache_write))
        if has_cost := bool(used.usd and self._reports_cost):
            if used.usd < session.reported:  # the agent counts from zero each time that it starts
                session.usd = max(0, session.usd - session.reported)
            usd, session.reported = max(0, used.usd - session.usd), used.usd
        else:
            usd = self._prices.cost(billed, region=used.region) if self._prices else 0
        # A cost covers the calls so far, even if it has not risen.
        if usage == NOTHING and not usd and not (has_cost and session.uncounted):
            return False
        session.usd += usd
        self._charge(turn, usd, billed, paid=bool(session.usd))
        session.charged, session.uncounted = session.charged + usage, 0
        session.save()
        return True

    def settle(self, turn: Turn, session: Session) -> None:
        """Charge the calls of a run that never reported its usage, as input that missed the cache."""
        if session.uncounted:
            self.count(turn, session, Used(session.charged + Usage(session.uncounted, 0)))

    def count_unreported(self, turn: Turn, prompt: str, calls: int) -> None:
        usd = calls * self._prices.worst_case(len(prompt.encode())) if self._prices else 0
        if usd:
            self._log.append(Notice(f"{self._name} sent no token counts. Each call's worst case is charged."))
        self._charge(turn, usd, None)

    def _charge(self, turn: Turn, usd: float, usage: Usage | None, paid: bool = False) -> None:
        call, subscription = uuid.uuid4().hex[:12], not (self._prices or paid)
        self._budget.spend(Charged(turn.node, call, usd, turn.role, self._name, usage, subscription))


def prices(name: str, cli: Adapter) -> Model | None:
    """The model that prices a CLI's calls, or None on a subscription. An unknown price is an error."""
    if cli.login != "metered":
        return None
    # "chat" needs no key, since the CLI has its own. An agent of many vendors puts a provider before the id.
    vendor = cli.vendor if cli.key and cli.vendor in VENDORS else "chat"
    model = cli.model if cli.vendor in VENDORS else cli.model.rpartition("/")[2]
    return Model(name, cli.config.model_copy(update={"model": f"{vendor}:{model}"}))
