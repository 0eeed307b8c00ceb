kind: review
nodes:
  - id: once-listeners
    intent: Add `Emitter.once`, for a listener that hears a single event.
    acceptance:
      - The listener is removed when it is first called. Other listeners are not affected.
    writes: [emitter.py, test_emitter.py]
files:
  emitter.py: |
    class Emitter:
        def __init__(self):
            self._listeners = []

        def emit(self, event):
            for listener in self._listeners:
                listener(event)

        def on(self, listener):
            self._listeners.append(listener)
solution:
  emitter.py: |
    class Emitter:
        def __init__(self):
            self._listeners = []
            self._single = []

        def emit(self, event):
            for listener in list(self._listeners):
                listener(event)
                if listener in self._single:
                    self._single.remove(listener)
                    self._listeners.remove(listener)

        def on(self, listener):
            self._listeners.append(listener)

        def once(self, listener):
            self._single.append(listener)
            self.on(listener)
  test_emitter.py: |
    import unittest
    from emitter import Emitter

    class TestEmitter(unittest.TestCase):
        def test_once(self):
            events, always, first = Emitter(), [], []
            events.on(always.append)
            events.once(first.append)
            events.emit(1)
            events.emit(2)
            self.assertEqual((always, first), ([1, 2], [1]))
defect:
  path: emitter.py
  right: "list(self._listeners):\n            listener(event)\n            if listener in self._single:\n                self._single.remove(listener)\n                self._listeners.remove(listener)\n"
  wrong: "self._listeners:\n            listener(event)\n            if listener in self._single:\n                self._single.remove(listener)\n                self._listeners.remove(listener)\n"
  words: ["skip", "iterat", "mutat", "misses"]
hidden:
  test_hidden.py: |
    import unittest
    from emitter import Emitter

    class Hidden(unittest.TestCase):
        def test_the_next_listener_still_hears(self):
            events, always = Emitter(), []
            events.once([].append)
            events.on(always.append)
            events.emit(1)
            self.assertEqual(always, [1])
