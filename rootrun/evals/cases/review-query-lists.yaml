kind: review
nodes:
  - id: query-lists
    intent: Let `link` take lists of values, and leave out parameters that are None.
    acceptance:
      - A list repeats its key for each item that is not None. Other values, 0 and empty text included, are written as before.
      - With nothing left to write there is no `?`.
    writes: [urls.py, test_urls.py]
files:
  urls.py: |
    from urllib.parse import urlencode


    def link(path, params):
        """`params` is a dict."""
        return f"{path}?{urlencode(params)}" if params else path
solution:
  urls.py: |
    from urllib.parse import urlencode


    def link(path, params):
        """`params` is a dict."""
        pairs = [
            (key, item)
            for key, value in params.items()
            for item in (value if isinstance(value, list) else [value])
            if item is not None
        ]
        return f"{path}?{urlencode(pairs)}" if pairs else path
  test_urls.py: &tests |
    import unittest
    from urls import link

    class TestUrls(unittest.TestCase):
        def test_lists(self):
            self.assertEqual(link("/s", {"tag": ["a&b", None, 0], "q": "x y"}), "/s?tag=a%26b&tag=0&q=x+y")

        def test_values_that_stay(self):
            self.assertEqual(link("/s", {"n": 0, "q": "", "on": False, "t": (1,)}), "/s?n=0&q=&on=False&t=%281%2C%29")

        def test_nothing_left(self):
            for params in ({}, {"a": None}, {"a": []}, {"a": [None]}):
                self.assertEqual(link("/s", params), "/s")
hidden:
  test_urls.py: *tests
