"""The spend ceilings. A call's worst case is logged before the call, so they survive a kill."""

import uuid
from pathlib import Path

import anyio

from rootrun.base.wakeup import Wakeup
from rootrun.config import Limits
from rootrun.errors import NeedsPerson, Paused
from rootrun.events import Charged, Reserved
from rootrun.record.ledger import Ledger
from rootrun.record.log import Log

_NEXT_TO_NOTHING = 1e-6


class Budget:
    def __init__(self, log: Log, limits: Limits) -> None:
        self._log = log
        self._limits = limits
        self._ledger = Ledger(limits.month_usd)
        self._months: dict[str, Path] = {}  # where each call in flight is in the ledger
        self._settled = Wakeup()

    async def reserve(self, node: str, usd: float) -> str:
        """An id to charge the call under. Waits while this drain's other reservations are in the way."""
        call = uuid.uuid4().hex[:12]
        while usd and call not in self._months:
            try:
                self._check(node, usd)
                self._months[call] = self._ledger.reserve(usd)
            except Paused:
                if not self._months:
                    raise
                await self._settled.wait()
        try:
            self._log.append(Reserved(node, call, usd))
            with anyio.CancelScope(shield=True):  # the caller has yet to take charge of the reservation
                await anyio.to_thread.run_sync(self._log.sync)
        except OSError:
            self._release(call, -usd)
            raise
        return call

    def charge(self, charge: Charged) -> None:
        try:
            self._release(charge.call, charge.usd - self._log.state.reserved[charge.call].usd)
        finally:
            self._log.append(charge)

    async def admit(self, node: str) -> None:
        """For a turn whose cost has no bound to reserve: refuse it once any ceiling is reached."""
        while True:
            try:
                self._check(node, _NEXT_TO_NOTHING)
                return self._check_month()
            except Paused:
                if not self._months:
                    raise
                await self._settled.wait()

    def spend(self, charge: Charged) -> None:
        """Count a cost that had no reservation, even one that passes a ceiling."""
        try:
            if charge.usd:
                Ledger(cap=None).reserve(charge.usd)
        finally:
            self._log.append(charge)

    def _check_month(self) -> None:
        try:
            self._ledger.correct(self._ledger.reserve(_NEXT_TO_NOTHING), -_NEXT_TO_NOTHING)
        except Paused as paused:
            raise Paused(
                f"limits.month_usd (${self._limits.month_usd:.2f}) is reached.", paused.hint
            ) from None

    def _release(self, call: str, correction: float) -> None:
        self._settled.notify()
        if month := self._months.pop(call, None):
            self._ledger.correct(month, correction)

    def _check(self, node: str, usd: float) -> None:
        state, record = self._log.state, self._log.state.nodes[node]
        cost = "would add to that" if usd == _NEXT_TO_NOTHING else f"could cost up to ${usd:.2f}"
        if state.spend + usd > self._limits.budget_usd:
            raise Paused(
                f"The budget of ${self._limits.budget_usd:.2f} is reached: ${state.spend:.2f} is spent, "
                f"and the next call {cost}.",
                "The work is saved. Run the same command with a higher --budget.",
            )
        if record.spend - record.forgiven + usd > self._limits.node_usd:
            raise NeedsPerson(
                f"It has spent ${record.spend - record.forgiven:.2f} and its next call {cost}, "
                f"which would pass limits.node_usd (${self._limits.node_usd:.2f}). "
                "Guiding it renews that allowance."
            )
