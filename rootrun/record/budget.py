"""The spend ceiling. A call's worst case is logged before the call, so the ceiling survives a kill."""

import uuid

import anyio

from rootrun.errors import NeedsPerson, Paused
from rootrun.events import Charged, Reserved
from rootrun.record.log import Log


class Budget:
    def __init__(self, log: Log, run_usd: float, node_usd: float) -> None:
        self._log = log
        self._run_usd = run_usd
        self._node_usd = node_usd
        self._settled = anyio.Event()

    async def reserve(self, node: str, usd: float) -> str:
        """An id to charge the call under. Waits while other calls' reservations are in the way."""
        state = self._log.state
        while usd and state.spend + usd > self._run_usd:
            settled = state.spend - sum(call.usd for call in state.reserved.values())
            if not state.reserved or settled + usd > self._run_usd:
                raise Paused(
                    f"The budget of ${self._run_usd:.2f} is reached: ${settled:.2f} is spent, "
                    f"and the next call could cost up to ${usd:.2f}.",
                    "The work is saved. Run the same command with a higher --budget.",
                )
            await self._settled.wait()
        record = state.nodes[node]
        if usd and record.spend - record.forgiven + usd > self._node_usd:
            raise NeedsPerson(
                f"It has spent ${record.spend - record.forgiven:.2f} and its next call could cost up to "
                f"${usd:.2f}, which would pass limits.node_usd (${self._node_usd:.2f}). "
                "Guiding it renews that allowance."
            )
        call = uuid.uuid4().hex[:12]
        self._log.append(Reserved(node, call, usd))
        return call

    def charge(self, charge: Charged) -> None:
        self._log.append(charge)
        self._settled.set()
        self._settled = anyio.Event()
