"""Enforces the spend limits. A call's worst-case cost is logged first, so it counts even after a kill."""

import uuid
from pathlib import Path

import anyio

from rootrun.base.wakeup import Wakeup
from rootrun.config import Limits
from rootrun.errors import NeedsPerson, Paused
from rootrun.events import Charged, Reserved
from rootrun.record.ledger import UNKNOWN_COST, Ledger, describe_cost
from rootrun.record.log import Log


class Budget:
    def __init__(self, log: Log, limits: Limits) -> None:
        self._log = log
        self._limits = limits
        self._ledger = Ledger(limits.month_usd)
        self._months: dict[str, Path] = {}  # the ledger file of each call that is in flight
        self._settled = Wakeup()

    async def reserve(self, node: str, usd: float) -> str:
        """Reserve a call's worst-case cost, and return the id to charge the call under."""
        call = uuid.uuid4().hex[:12]
        if usd:
            self._months[call] = await self._reserve_in_ledger(node, usd)
        try:
            self._log.append(Reserved(node, call, usd))
            with anyio.CancelScope(shield=True):  # if cancelled here, nobody would release the reservation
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
        """Refuse a turn of unknown cost if any limit has been reached. Nothing stays reserved."""
        self._ledger.correct(await self._reserve_in_ledger(node, UNKNOWN_COST), -UNKNOWN_COST)

    def spend(self, charge: Charged) -> None:
        """Count a cost that had no reservation, even if it exceeds a limit."""
        try:
            if charge.usd:
                Ledger(cap=None).reserve(charge.usd)
        finally:
            self._log.append(charge)

    async def _reserve_in_ledger(self, node: str, usd: float) -> Path:
        """At a limit, wait for this drain's other calls, since they may cost less than they reserved."""
        while True:
            try:
                self._check(node, usd)
                return self._ledger.reserve(usd)
            except Paused:
                if not self._months:
                    raise
                await self._settled.wait()

    def _release(self, call: str, correction: float) -> None:
        self._settled.notify()
        if month := self._months.pop(call, None):
            self._ledger.correct(month, correction)

    def _check(self, node: str, usd: float) -> None:
        state, limits, cost = self._log.state, self._limits, describe_cost(usd)
        if state.spend + usd > limits.budget_usd:
            cause = f"The budget of ${limits.budget_usd:.2f} is reached: ${state.spend:.2f} is spent"
            hint = "The work is saved. Run the same command with a higher --budget."
            raise Paused(f"{cause}, and the next call {cost}.", hint)
        spent = state.nodes[node].spend - state.nodes[node].forgiven
        if spent + usd > limits.node_usd:
            raise NeedsPerson(
                f"The node has spent ${spent:.2f} and its next call {cost}, which would pass "
                f"limits.node_usd (${limits.node_usd:.2f}). Answering with guidance resets that allowance."
            )
