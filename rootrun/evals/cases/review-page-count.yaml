kind: review
nodes:
  - id: page-count
    intent: Make `page` say how many pages there are, and whether another follows.
    acceptance:
      - The result gains `pages` and `more`. An empty list has one, empty, page.
    writes: [pages.py, test_pages.py]
files:
  pages.py: |
    MAX_SIZE = 100


    def page(items, number, size=20):
        """Pages are numbered from 1."""
        if number < 1 or size < 1:
            raise ValueError("number and size start at 1")
        size = min(size, MAX_SIZE)
        start = (number - 1) * size
        return {"items": items[start : start + size], "number": number}
solution:
  pages.py: |
    MAX_SIZE = 100


    def page(items, number, size=20):
        """Pages are numbered from 1."""
        if number < 1 or size < 1:
            raise ValueError("number and size start at 1")
        size = min(size, MAX_SIZE)
        start = (number - 1) * size
        pages = max(1, -(-len(items) // size))
        return {
            "items": items[start : start + size],
            "number": number,
            "pages": pages,
            "more": number < pages,
        }
  test_pages.py: |
    import unittest
    from pages import page

    class TestPages(unittest.TestCase):
        def test_counts(self):
            self.assertEqual(page([1, 2, 3], 1, 2), {"items": [1, 2], "number": 1, "pages": 2, "more": True})
            self.assertFalse(page([1, 2, 3], 2, 2)["more"])
            self.assertEqual(page([], 1)["pages"], 1)
defect:
  path: pages.py
  right: "max(1, -(-len(items) // size))"
  wrong: "len(items) // size + 1"
  words: ["multiple", "divisible", "divides", "exact", "off-by", "off by", "extra", "ceil", "too many", "overcount", "full"]
hidden:
  test_hidden.py: |
    import unittest
    from pages import page

    class Hidden(unittest.TestCase):
        def test_a_full_last_page(self):
            self.assertEqual(page([1, 2, 3, 4], 2, 2), {"items": [3, 4], "number": 2, "pages": 2, "more": False})
