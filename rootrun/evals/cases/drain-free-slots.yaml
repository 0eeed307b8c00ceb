kind: drain
nodes:
  - id: merge
    intent: Add `merge(spans)` to spans.py.
    acceptance:
      - It returns a sorted list of tuples in which spans that overlap or touch are joined, and empty ones are dropped.
      - It leaves its argument as it was. A span that ends before it starts raises ValueError.
    writes: [spans.py, test_spans.py]
  - id: free
    deps: [merge]
    intent: Add `free(calendars, day, minutes)` in a new slots.py. Each calendar is a list of busy spans, and `day` is a span.
    acceptance: It returns, as a sorted list of tuples, each whole gap within the day that is free for all and at least `minutes` long.
    writes: [slots.py, test_slots.py]
files:
  spans.py: |
    """A span is (start, end) in minutes. It includes its start and not its end."""


    def length(span):
        return span[1] - span[0]
  test_spans.py: |
    import unittest
    from spans import length

    class Spans(unittest.TestCase):
        def test_length(self):
            self.assertEqual(length((5, 9)), 4)
solution:
  spans.py: |
    """A span is (start, end) in minutes. It includes its start and not its end."""


    def length(span):
        return span[1] - span[0]


    def merge(spans):
        merged = []
        for start, end in sorted(spans):
            if end < start:
                raise ValueError(f"span ends before it starts: {start}, {end}")
            if merged and start <= merged[-1][1]:
                merged[-1] = merged[-1][0], max(end, merged[-1][1])
            elif start < end:
                merged.append((start, end))
        return merged
  slots.py: |
    from spans import length, merge


    def free(calendars, day, minutes):
        gaps, (at, close) = [], day
        for start, end in merge([span for calendar in calendars for span in calendar]):
            gaps.append((at, min(start, close)))
            at = max(at, end)
        return [gap for gap in [*gaps, (at, close)] if length(gap) >= max(minutes, 1)]
hidden:
  test_hidden.py: |
    import unittest
    from slots import free
    from spans import merge

    class Hidden(unittest.TestCase):
        def test_merge(self):
            spans = [(9, 12), (1, 9), (2, 3), (15, 15), (20, 21)]
            self.assertEqual(merge(spans), [(1, 12), (20, 21)])
            self.assertEqual(spans[0], (9, 12))
            self.assertRaises(ValueError, merge, [(0, 9), (5, 4)])

        def test_free(self):
            calendars = [[(0, 10), (90, 110), (400, 500)], [(140, 150), (160, 170), (180, 180)]]
            self.assertEqual(free(calendars, (100, 200), 30), [(110, 140), (170, 200)])
            self.assertEqual(free([], (0, 60), 60), [(0, 60)])
            self.assertEqual(free([[(0, 99)]], (10, 60), 1), [])
