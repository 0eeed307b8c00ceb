"""The commit train: nodes queue, and each is gated at once on the tree that those ahead will produce.

Trees are opaque here. This file decides who runs on what, and whose run still counts; lander.py acts on it.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import anyio

from rootrun.base.wakeup import Wakeup


@dataclass(eq=False)
class Entry:
    on: str | None = None  # the tree that it is being gated on, for as long as that prediction holds
    promise: str | None = None  # the tree that the branch will have once it has left
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)  # of its present run
    began: float = 0
    untried: bool = True  # none of its runs has finished, so a formatter may still rewrite it
    rewrites: int = 0
    seat: int = 0  # a number that no other entry has at the same time
    in_order: bool = False  # those behind it must not land without it


class Train:
    def __init__(self, gates: int, tip: Callable[[], str]) -> None:
        self.window = gates  # how many entries, from the front, may run
        self.seats = 0  # how many have been used
        self._gates = gates
        self._tip = tip
        self._entries: list[Entry] = []
        self._rewrite_seconds = 0.0  # how long a run needs to show its rewrites
        self._changed = Wakeup()

    @contextmanager
    def joined(self, in_order: bool = False) -> Iterator[Entry]:
        seat = min(set(range(self.seats + 1)).difference(entry.seat for entry in self._entries))
        self.seats = max(self.seats, seat + 1)
        self._entries.append(entry := Entry(seat=seat, in_order=in_order))
        try:
            yield entry
        finally:
            self._entries.remove(entry)
            self._update()

    async def place(self, entry: Entry) -> str:
        """Wait for room in the window, and return the tree to gate on. Run the hook in `entry.scope`."""
        entry.on = entry.promise = None
        self._update()
        while True:
            ahead, now = self._entries[: self._entries.index(entry)], anyio.current_time()
            tree = ahead[-1].promise if ahead else self._tip()
            # What rewrote this entry is likely to rewrite those ahead, and a run on them would be wasted.
            not_before = max(map(self._unsure_until, ahead), default=0) if entry.rewrites else 0
            if tree and len(ahead) < self.window and not_before <= now:
                entry.on, entry.scope, entry.began = tree, anyio.CancelScope(), now
                return tree
            with anyio.CancelScope(deadline=not_before if not_before > now else math.inf):
                await self._changed.wait()

    def promise(self, entry: Entry, tree: str) -> None:
        entry.promise = entry.on and tree
        self._update()

    def withdraw(self, entry: Entry) -> None:
        """The entry will not land as it is. Those behind go on without its change, if they may."""
        entry.promise = None if entry.in_order else entry.on
        self._update()

    def ran(self, entry: Entry, rewrote: bool) -> None:
        entry.untried = False
        if rewrote:
            self._rewrite_seconds = 2 * (anyio.current_time() - entry.began) + 0.5
        self._update()

    def at_front(self, entry: Entry) -> bool:
        return self._entries[0] is entry and entry.on == self._tip()

    async def confirmed(self, entry: Entry) -> bool:
        """Wait until the entry's prediction has come true, or has failed."""
        while entry.on and self._entries[0] is not entry:
            await self._changed.wait()
        return self.at_front(entry)

    def landed(self) -> None:
        self.window = min(self.window + 1, self._gates)

    def _update(self) -> None:
        """Cancel each run whose tree is no longer expected, and wake all who wait."""
        expected: str | None = self._tip() if self._entries else None
        mispredicted = False
        for entry in self._entries:
            if entry.on and entry.on != expected:
                entry.on = entry.promise = None
                # Cancelled at once, first runs would never show their rewrites: n nodes, n * n runs.
                entry.scope.deadline = self._unsure_until(entry)
                mispredicted = True
            expected = entry.promise
        if mispredicted:
            self.window = max(1, self.window // 2)
        self._changed.notify()

    def _unsure_until(self, entry: Entry) -> float:
        return entry.began + self._rewrite_seconds if entry.untried else 0
