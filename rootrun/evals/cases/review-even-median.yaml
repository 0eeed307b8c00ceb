kind: review
nodes:
  - id: even-median
    intent: Make `median` average the two middle values of a list of even length.
    acceptance:
      - Lists of odd length, and the error for an empty one, stay as they are.
    writes: [stats.py, test_stats.py]
files:
  stats.py: |
    def median(values):
        ordered = sorted(values)
        if not ordered:
            raise ValueError("no values")
        return ordered[len(ordered) // 2]
solution:
  stats.py: |
    def median(values):
        ordered = sorted(values)
        if not ordered:
            raise ValueError("no values")
        middle, odd = divmod(len(ordered), 2)
        if odd:
            return ordered[middle]
        return (ordered[middle - 1] + ordered[middle]) / 2
  test_stats.py: &tests |
    import unittest
    from stats import median

    class TestStats(unittest.TestCase):
        def test_even(self):
            self.assertEqual(median([4, 1, 3, 2]), 2.5)
            self.assertEqual(median(iter([-1, 1])), 0)

        def test_odd_and_empty(self):
            self.assertEqual((median([9, 1, 5]), median([7])), (5, 7))
            self.assertRaises(ValueError, median, [])
hidden:
  test_stats.py: *tests
