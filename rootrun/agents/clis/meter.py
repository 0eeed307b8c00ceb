"""Charging a CLI's usage as it is reported, so that a kill loses no more than the call in flight."""

import uuid
from dataclasses import astuple, replace

from rootrun.agents.backends import Services
from rootrun.agents.clis.adapter import Adapter
from rootrun.agents.clis.session import NOTHING, Session
from rootrun.agents.clis.stream import Used
from rootrun.agents.turn import Turn
from rootrun.events import Charged, Notice, Usage
from rootrun.models.model import Model


class Meter:
    def __init__(self, name: str, cli: Adapter, services: Services) -> None:
        self._name = f"{cli.vendor}:{cli.model}"
        self._prices = prices(name, cli)
        self._log, self._budget = services.log, services.budget

    async def admit(self, turn: Turn) -> None:
        if self._prices and self._prices.worst_case(1):
            await self._budget.admit(turn.node)

    def count(self, turn: Turn, session: Session, used: Used) -> bool:
        """Charge the part of a session's total that is new, and say whether there was any."""
        counts = zip(astuple(used.total), astuple(session.charged), strict=True)
        usage = Usage(*(max(0, now - before) for now, before in counts))
        if usage == NOTHING:
            return False
        # Cached tokens are part of the input, even if a server reports fewer input tokens than that.
        billed = replace(usage, input=max(usage.input, usage.cache_read + usage.cache_write))
        self._charge(turn, self._prices.cost(billed, region=used.region) if self._prices else 0, billed)
        session.charged += usage
        session.save()
        return True

    def count_unreported(self, turn: Turn, prompt: str) -> None:
        usd = self._prices.worst_case(len(prompt.encode())) if self._prices else 0
        if usd:
            self._log.append(Notice(f"{self._name} sent no token counts. One call's worst case is charged."))
        self._charge(turn, usd, None)

    def _charge(self, turn: Turn, usd: float, usage: Usage | None) -> None:
        call = uuid.uuid4().hex[:12]
        self._budget.spend(Charged(turn.node, call, usd, turn.role, self._name, usage, not self._prices))


def prices(name: str, cli: Adapter) -> Model | None:
    """The model that prices a CLI's calls, or None on a subscription. An unknown price is an error."""
    if cli.login != "metered":
        return None
    vendor = cli.vendor if cli.key else "chat"  # "chat" needs no key, and the CLI has its own
    return Model(name, cli.config.model_copy(update={"model": f"{vendor}:{cli.model}"}))
