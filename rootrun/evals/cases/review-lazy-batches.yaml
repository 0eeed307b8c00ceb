kind: review
nodes:
  - id: lazy-batches
    intent: Let `batches` take any iterable, and read no further than the batch that it yields.
    acceptance:
      - Each batch is a list, whatever the input is, and only the last may be short.
      - A size under 1 still raises ValueError at the call.
    writes: [batches.py, test_batches.py]
files:
  batches.py: |
    def batches(items, size):
        if size < 1:
            raise ValueError("size must be at least 1")
        return (items[at : at + size] for at in range(0, len(items), size))
solution:
  batches.py: |
    from itertools import islice


    def batches(items, size):
        if size < 1:
            raise ValueError("size must be at least 1")
        rest = iter(items)
        return iter(lambda: list(islice(rest, size)), [])
  test_batches.py: &tests |
    import unittest
    from itertools import count
    from batches import batches

    class TestBatches(unittest.TestCase):
        def test_sizes(self):
            self.assertEqual(list(batches("abc", 2)), [["a", "b"], ["c"]])
            self.assertEqual(list(batches([[], None], 1)), [[[]], [None]])
            self.assertEqual(list(batches([], 2)), [])
            self.assertRaises(ValueError, batches, [1], 0)

        def test_reads_no_further(self):
            numbers = count()
            self.assertEqual(next(batches(numbers, 2)), [0, 1])
            self.assertEqual(next(numbers), 2)
hidden:
  test_batches.py: *tests
