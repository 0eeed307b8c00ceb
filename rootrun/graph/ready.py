"""The nodes whose deps have all landed, indexed so that the scheduler need not look at each of them.

Thousands may wait for one path. Sets of nodes are bit masks here, and the lowest bit is the first in rank.
"""

from collections import defaultdict
from collections.abc import Collection, Container, Iterator

from rootrun.base.writeset import WriteSet, fixed_start, reach


class ReadyNodes:
    def __init__(self, ranked: list[str]) -> None:
        """`ranked` lists all of the graph's nodes. None is ready until it is added."""
        self._ranked = ranked
        self._bit = {id: 1 << place for place, id in enumerate(ranked)}
        self._ready = 0
        self._writes: dict[str, WriteSet] = {}
        self._patterns: dict[str, set[str]] = {}  # each node's, cut to their reach
        self._writers = defaultdict[str, int](int)  # by pattern
        self._blocked = defaultdict[str, int](int)  # by pattern: the nodes that were seen to overlap it
        self._at = defaultdict[tuple[str, ...], int](int)  # by the fixed start of a pattern
        self._below = defaultdict[tuple[str, ...], int](int)  # by each folder above that

    def add(self, id: str) -> None:
        self._ready |= self._bit[id]

    def discard(self, id: str) -> None:
        self._ready &= ~self._bit[id]

    def set_writes(self, id: str, writes: WriteSet) -> None:
        bit = self._bit[id]
        patterns = set(map(reach, writes.patterns))
        for pattern in self._patterns.get(id, patterns) - patterns:
            self._writers[pattern] &= ~bit
            self._blocked.clear()
        self._writes[id], self._patterns[id] = writes, patterns
        for pattern in patterns:
            self._writers[pattern] |= bit
            self._at[start := fixed_start(pattern)] |= bit
            for end in range(len(start)):
                self._below[start[:end]] |= bit

    def clear_of(self, holding: Collection[str], aside: Container[str]) -> Iterator[str]:
        """The ready nodes that overlap no node in `holding`, which may grow meanwhile."""
        left = self._ready
        while left := left & ~self._known_to_overlap(holding):
            for id in self._members(left):
                left ^= self._bit[id]
                if id not in aside:
                    break
            else:
                return
            pairs = (self._writes[id].meeting(self._writes[other]) for other in holding)
            if pair := next(filter(None, pairs), None):
                # Every node with this pattern is blocked too, now and whenever the other one is held.
                self._blocked[reach(pair[1])] |= self._writers[reach(pair[0])]
            else:
                yield id

    def near(self, writes: WriteSet) -> Iterator[str]:
        """The ready nodes that overlap these paths, and perhaps some that do not."""
        found = 0
        for start in map(fixed_start, writes.patterns):
            found |= self._below.get(start, 0)
            for end in range(len(start) + 1):
                found |= self._at.get(start[:end], 0)
        return self._members(found & self._ready)

    def _known_to_overlap(self, ids: Collection[str]) -> int:
        found = 0
        for id in ids:
            for pattern in self._patterns[id]:
                found |= self._writers[pattern] | self._blocked.get(pattern, 0)
        return found

    def _members(self, mask: int) -> Iterator[str]:
        while mask:
            lowest = mask & -mask
            yield self._ranked[lowest.bit_length() - 1]
            mask ^= lowest
