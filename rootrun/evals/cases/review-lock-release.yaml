kind: review
nodes:
  - id: lock-release
    intent: Stop `Tally.update` from keeping its lock when `change` raises.
    acceptance:
      - The error reaches the caller, the value stays as it was, and later updates work.
    writes: [counter.py, test_counter.py]
files:
  counter.py: |
    import threading


    class Tally:
        def __init__(self):
            self.lock = threading.Lock()
            self.value = 0

        def update(self, change):
            self.lock.acquire()
            self.value = change(self.value)
            result = self.value
            self.lock.release()
            return result
solution:
  counter.py: |
    import threading


    class Tally:
        def __init__(self):
            self.lock = threading.Lock()
            self.value = 0

        def update(self, change):
            with self.lock:
                self.value = change(self.value)
                return self.value
  test_counter.py: &tests |
    import unittest
    from counter import Tally

    class TestCounter(unittest.TestCase):
        def test_an_error_frees_the_lock(self):
            tally = Tally()
            tally.update(lambda n: n + 5)
            self.assertRaises(ZeroDivisionError, tally.update, lambda n: n / 0)
            self.assertFalse(tally.lock.locked())
            self.assertEqual(tally.update(lambda n: n + 1), 6)

        def test_the_lock_is_held_meanwhile(self):
            tally = Tally()
            self.assertIs(tally.update(lambda _: tally.lock.locked()), True)
hidden:
  test_counter.py: *tests
