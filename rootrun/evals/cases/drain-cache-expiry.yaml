kind: drain
nodes:
  - id: expiry
    intent: "Give `Cache` optional expiry: `Cache(size, ttl=None, clock=time.monotonic)`."
    acceptance:
      - An entry expires once `ttl` seconds have passed since it was last put. Reading it does not extend that.
      - An expired entry is absent for `get` and `len`, and no live entry is evicted while an expired one takes up room.
      - With no `ttl` the cache behaves as before.
    writes: [cache.py, test_cache.py]
files:
  cache.py: |
    from collections import OrderedDict


    class Cache:
        """Keeps the most recently used entries."""

        def __init__(self, size):
            self.size = size
            self._entries = OrderedDict()

        def __len__(self):
            return len(self._entries)

        def get(self, key, default=None):
            if key not in self._entries:
                return default
            self._entries.move_to_end(key)
            return self._entries[key]

        def put(self, key, value):
            self._entries[key] = value
            self._entries.move_to_end(key)
            if len(self._entries) > self.size:
                self._entries.popitem(last=False)
  test_cache.py: |
    import unittest
    from cache import Cache

    class Caching(unittest.TestCase):
        def test_eviction(self):
            cache = Cache(1)
            cache.put("a", 1)
            cache.put("b", 2)
            self.assertEqual((cache.get("a"), cache.get("b")), (None, 2))
solution:
  cache.py: |
    import time
    from collections import OrderedDict


    class Cache:
        """Keeps the most recently used entries."""

        def __init__(self, size, ttl=None, clock=time.monotonic):
            self.size, self.ttl, self._clock = size, ttl, clock
            self._entries = OrderedDict()

        def __len__(self):
            self._expire()
            return len(self._entries)

        def get(self, key, default=None):
            self._expire()
            if key not in self._entries:
                return default
            self._entries.move_to_end(key)
            return self._entries[key][0]

        def put(self, key, value):
            self._entries[key] = value, self._clock()
            self._entries.move_to_end(key)
            if len(self) > self.size:
                self._entries.popitem(last=False)

        def _expire(self):
            if self.ttl is not None:
                now = self._clock()
                for key in [k for k, (_, at) in self._entries.items() if now - at >= self.ttl]:
                    del self._entries[key]
hidden:
  test_hidden.py: |
    import unittest
    from cache import Cache

    class Hidden(unittest.TestCase):
        now = 0

        def test_a_recently_read_entry_expires_and_makes_room(self):
            cache = Cache(2, ttl=10, clock=lambda: self.now)
            cache.put("a", 1)
            self.now = 5
            cache.put("b", 2)
            self.assertEqual(cache.get("a"), 1)
            self.now = 10
            cache.put("c", 3)
            self.assertEqual([cache.get(key, "gone") for key in "abc"], ["gone", 2, 3])
            cache.put("b", None)
            self.now = 19
            self.assertIsNone(cache.get("b", "gone"))
            self.now = 20
            self.assertEqual(len(cache), 0)

        def test_zero_is_a_ttl_and_none_is_not(self):
            for ttl, left in ((0, 0), (None, 1)):
                cache = Cache(2, ttl=ttl, clock=lambda: 0)
                cache.put("a", 1)
                self.assertEqual(len(cache), left)
