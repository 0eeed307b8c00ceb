"""Prices requests by the vendors' rules for prompt caching. It shares no code with rootrun's accounting.

Both vendors cache a prefix only where a request has a breakpoint, and only from a minimum length. Anthropic
looks back 20 blocks from each breakpoint, and keeps an entry for 5 minutes. OpenAI keeps one for 30.
"""

import hashlib
import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

MINIMUM_TOKENS = 1024
LOOKBACK_BLOCKS = {"claude-opus-5-5": 20}
SHORT_LIVED = {"claude-opus-5-5"}
# Input, cache read, cache write and output, in USD per million tokens.
RATES = {"claude-opus-5-5": (4, 0.2, 5, 20), "gpt-6.2-sol": (2, 0.1, 2.5, 10)}


@dataclass(frozen=True)
class Billed:
    step: str
    model: str
    input: int  # cached tokens included
    read: int
    written: int
    output: int
    expiring: int  # of `read`: what is gone if the conversation waited over 5 minutes for this step

    def usd(self, slow: bool = False) -> float:
        lost = self.expiring if slow else 0
        counts = self.input - self.read - self.written, self.read - lost, self.written + lost, self.output
        return sum(count * rate for count, rate in zip(counts, RATES[self.model], strict=True)) / 1e6


class Bill:
    def __init__(self) -> None:
        self.calls: list[Billed] = []
        self._cached: set[str] = set()
        self._lock = threading.Lock()

    def add(
        self,
        step: str,
        model: str,
        blocks: Sequence[object],
        marks: Sequence[int],
        output: object,
        first: bool,
    ) -> None:
        """`marks` are the blocks that have a breakpoint. `first` is true for the first call of a step."""
        ends = list(accumulate(map(tokens, blocks)))
        keys = list(accumulate(blocks, _extended, initial=model))[1:]
        marks = [mark for mark in marks if ends[mark] >= MINIMUM_TOKENS]
        back = LOOKBACK_BLOCKS.get(model, len(blocks))
        reached = {n for mark in marks for n in range(max(0, mark - back + 1), mark + 1)}
        with self._lock:
            read = max((ends[n] for n in reached if keys[n] in self._cached), default=0)
            self._cached.update(keys[mark] for mark in marks)
            written = max((ends[mark] for mark in marks), default=0) - read
            shared = ends[marks[0]] if len(marks) > 1 else 0  # other nodes keep this prefix alive
            expiring = max(0, read - shared) if first and model in SHORT_LIVED else 0
            self.calls.append(Billed(step, model, ends[-1], read, written, tokens(output), expiring))


def tokens(value: object) -> int:
    return len(json.dumps(value)) // 4 + 1


def _extended(key: str, block: object) -> str:
    return hashlib.sha256(json.dumps([key, block], sort_keys=True).encode()).hexdigest()
