kind: review
nodes:
  - id: undo-limit
    intent: Let `History` keep only the latest `limit` states.
    acceptance:
      - The oldest state is dropped first. With no limit all are kept, and with 0 none is.
    writes: [history.py, test_history.py]
files:
  history.py: |
    class History:
        def __init__(self):
            self._states = []

        def push(self, state):
            self._states.append(state)

        def undo(self):
            """The latest state, or None."""
            return self._states.pop() if self._states else None
solution:
  history.py: |
    from collections import deque


    class History:
        def __init__(self, limit=None):
            self._states = deque(maxlen=limit)

        def push(self, state):
            self._states.append(state)

        def undo(self):
            """The latest state, or None."""
            return self._states.pop() if self._states else None
  test_history.py: &tests |
    import unittest
    from history import History

    class TestHistory(unittest.TestCase):
        def undone(self, history):
            for state in (0, 1, 2):
                history.push(state)
            return [history.undo() for _ in range(4)]

        def test_limits(self):
            self.assertEqual(self.undone(History()), [2, 1, 0, None])
            self.assertEqual(self.undone(History(limit=2)), [2, 1, None, None])
            self.assertEqual(self.undone(History(limit=0)), [None] * 4)
            self.assertRaises(ValueError, History, -1)
hidden:
  test_history.py: *tests
