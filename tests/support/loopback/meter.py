"""Token counts from sizes, and a prefix cache that has no expiry and no minimum length."""

import json
import threading

from .signing import prefix_signatures

REASONING_TOKENS = 12
FRAMING_TOKENS = 3


def tokens(value):
    return len(json.dumps(value)) // 4 + 1


class Meter:
    def __init__(self):
        self.cached = set()
        self.lock = threading.Lock()

    def measure(self, model, parts, breakpoints, say):
        """Return a reply's usage. Each breakpoint is the index of a part up to which to cache."""
        sizes = [tokens(part) for part in parts]
        prefixes = [(model, signature) for signature in prefix_signatures(parts)]
        reach = max(breakpoints, default=-1) + 1
        with self.lock:
            hit = max((n + 1 for n in range(reach) if prefixes[n] in self.cached), default=0)
            self.cached.update(prefixes[n] for n in breakpoints)
        return {
            "input": sum(sizes) + FRAMING_TOKENS,
            "cache_read": sum(sizes[:hit]),
            "cache_write": sum(sizes[hit:reach]),
            "output": REASONING_TOKENS + tokens([say.text, say.encoded_calls()]),
        }
