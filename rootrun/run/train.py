"""The commit train: nodes queue, and each is gated at once on the tree that those ahead promise.

Trees are opaque here. This file decides who runs on what, and whose run still counts; gating.py does it.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import anyio


@dataclass(eq=False)
class Car:
    on: str | None = None  # the tree that it is being gated on, for as long as that prediction holds
    promise: str | None = None  # the tree that the branch will have once it has left
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)  # of its present run
    began: float = 0
    untried: bool = True  # no run of its has finished, so a formatter may yet rewrite it
    rewrites: int = 0


class Train:
    def __init__(self, gates: int, tip: Callable[[], str]) -> None:
        self.window = gates  # how many cars, from the front, may run
        self._gates = gates
        self._tip = tip
        self._cars: list[Car] = []
        self._patience = 0.0  # how long a run needs to show its rewrites
        self._changed = anyio.Event()

    @contextmanager
    def boarded(self) -> Iterator[Car]:
        self._cars.append(car := Car())
        try:
            yield car
        finally:
            self._cars.remove(car)
            self._update()

    async def place(self, car: Car) -> str:
        """Wait for room in the window, and return the tree to gate on. Run the hook in `car.scope`."""
        car.on = car.promise = None
        self._update()
        while True:
            ahead, now = self._cars[: self._cars.index(car)], anyio.current_time()
            tree = ahead[-1].promise if ahead else self._tip()
            # What rewrote this car is likely to rewrite those ahead, and a run on them would be wasted.
            calm = max(map(self._unsure_until, ahead), default=0) if car.rewrites else 0
            if tree and len(ahead) < self.window and calm <= now:
                car.on, car.scope, car.began = tree, anyio.CancelScope(), now
                return tree
            with anyio.CancelScope(deadline=calm if calm > now else math.inf):
                await self._changed.wait()

    def promise(self, car: Car, tree: str) -> None:
        car.promise = car.on and tree
        self._update()

    def ran(self, car: Car, rewrote: bool) -> None:
        car.untried = False
        if rewrote:
            self._patience = 2 * (anyio.current_time() - car.began) + 0.5
        self._update()

    def at_front(self, car: Car) -> bool:
        return self._cars[0] is car and car.on == self._tip()

    async def confirmed(self, car: Car) -> bool:
        """Wait until the car's prediction has come true, or has failed."""
        while car.on and self._cars[0] is not car:
            await self._changed.wait()
        return self.at_front(car)

    def landed(self) -> None:
        self.window = min(self.window + 1, self._gates)

    def _update(self) -> None:
        """Doom each run whose tree is no longer expected, and wake all who wait."""
        expected: str | None = self._tip() if self._cars else None
        doomed = False
        for car in self._cars:
            if car.on and car.on != expected:
                car.on = car.promise = None
                # Cancelled at once, first runs would never show their rewrites: n nodes, n * n runs.
                car.scope.deadline = self._unsure_until(car)
                doomed = True
            expected = car.promise
        if doomed:
            self.window = max(1, self.window // 2)
        self._changed.set()
        self._changed = anyio.Event()

    def _unsure_until(self, car: Car) -> float:
        return car.began + self._patience if car.untried else 0
