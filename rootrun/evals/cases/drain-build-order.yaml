kind: drain
nodes:
  - id: build-order
    intent: Make `plan` in build.py cope with real projects.
    acceptance:
      - Each task that is needed appears once, after all that it needs. Otherwise the order stays depth-first, as listed.
      - A cycle raises ValueError whose message ends with that cycle alone, in the form `b -> c -> b`.
      - A chain of 5,000 tasks works, without a change to the recursion limit.
    writes: [build.py, test_build.py]
files:
  build.py: |
    def plan(needs, target):
        """The tasks to run, in order. A task that `needs` does not list needs nothing."""
        steps = []
        for task in needs.get(target, ()):
            steps += plan(needs, task)
        return [*steps, target]
  test_build.py: |
    import unittest
    from build import plan

    class Build(unittest.TestCase):
        def test_chain(self):
            self.assertEqual(plan({"app": ["lib"]}, "app"), ["lib", "app"])
solution:
  build.py: |
    def plan(needs, target):
        """The tasks to run, in order. A task that `needs` does not list needs nothing."""
        done, path = {}, {target: iter(needs.get(target, ()))}
        while path:
            current = next(reversed(path))
            task = next(path[current], None)
            if task is None:
                done[current] = path.pop(current)
            elif task in path:
                names = list(path)
                raise ValueError("cycle: " + " -> ".join([*names[names.index(task) :], task]))
            elif task not in done:
                path[task] = iter(needs.get(task, ()))
        return list(done)
hidden:
  test_hidden.py: |
    import sys
    import unittest

    LIMIT = sys.getrecursionlimit()
    from build import plan

    class Hidden(unittest.TestCase):
        def test_diamond(self):
            needs = {"app": ["z", "b", "core"], "z": ["core"], "b": ["y", "core"], "other": ["other"]}
            self.assertEqual(plan(needs, "app"), ["core", "z", "y", "b", "app"])

        def test_cycle(self):
            with self.assertRaisesRegex(ValueError, "(?<!-> )b -> c -> b$"):
                plan({"a": ["b"], "b": ["x", "c"], "c": ["b"]}, "a")

        def test_depth(self):
            self.assertEqual(len(plan({f"t{n}": [f"t{n + 1}"] for n in range(4999)}, "t0")), 5000)
            self.assertEqual(sys.getrecursionlimit(), LIMIT)
