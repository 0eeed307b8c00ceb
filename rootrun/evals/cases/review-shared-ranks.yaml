kind: review
nodes:
  - id: shared-ranks
    intent: Give equal scores the same rank in `ranks`.
    acceptance:
      - The ranks after a tie are skipped, as in 1, 2, 2, 4.
      - The order of the rows stays as it is.
    writes: [ranking.py, test_ranking.py]
files:
  ranking.py: |
    def ranks(scores):
        """(rank, name) rows, best first and then by name. Scores are whole numbers."""
        ordered = sorted(scores, key=lambda name: (-scores[name], name))
        return list(enumerate(ordered, 1))
solution:
  ranking.py: |
    def ranks(scores):
        """(rank, name) rows, best first and then by name. Scores are whole numbers."""
        ordered = sorted(scores, key=lambda name: (-scores[name], name))
        first = {}
        for place, name in enumerate(ordered, 1):
            first.setdefault(scores[name], place)
        return [(first[scores[name]], name) for name in ordered]
  test_ranking.py: &tests |
    import unittest
    from ranking import ranks

    class TestRanking(unittest.TestCase):
        def test_ties(self):
            self.assertEqual(ranks({"d": -1, "c": 0, "b": 0, "a": 9}), [(1, "a"), (2, "b"), (2, "c"), (4, "d")])
            self.assertEqual(ranks({"b": 5, "a": 5}), [(1, "a"), (1, "b")])

        def test_no_ties(self):
            self.assertEqual(ranks({"a": 1, "b": 2}), [(1, "b"), (2, "a")])
            self.assertEqual(ranks({}), [])
hidden:
  test_ranking.py: *tests
