kind: review
nodes:
  - id: cached-labels
    intent: Cache `Labels.get`, since each lookup is a slow call to the catalogue.
    acceptance:
      - Asking again for the same label makes no further call.
    writes: [labels.py, test_labels.py]
files:
  labels.py: |
    class Labels:
        def __init__(self, lookup):
            self._lookup = lookup

        def get(self, name, language="en"):
            return self._lookup(name, language) or name

        def menu(self, names, language="en"):
            return " | ".join(self.get(name, language) for name in names)
solution:
  labels.py: |
    class Labels:
        def __init__(self, lookup):
            self._lookup = lookup
            self._known = {}

        def get(self, name, language="en"):
            key = name, language
            if key not in self._known:
                self._known[key] = self._lookup(name, language) or name
            return self._known[key]

        def menu(self, names, language="en"):
            return " | ".join(self.get(name, language) for name in names)
  test_labels.py: |
    import unittest
    from unittest.mock import Mock
    from labels import Labels

    class TestLabels(unittest.TestCase):
        def test_one_call_for_each(self):
            lookup = Mock(side_effect=["Ouvrir", None])
            self.assertEqual(Labels(lookup).menu(["open", "quit"] * 2, "fr"), "Ouvrir | quit | Ouvrir | quit")
            self.assertEqual(lookup.call_count, 2)
defect:
  path: labels.py
  right: "        key = name, language\n        if key not in self._known:\n            self._known[key] = self._lookup(name, language) or name\n        return self._known[key]\n"
  wrong: "        if name not in self._known:\n            self._known[name] = self._lookup(name, language) or name\n        return self._known[name]\n"
  words: ["language", "locale"]
hidden:
  test_hidden.py: |
    import unittest
    from unittest.mock import Mock
    from labels import Labels

    class Hidden(unittest.TestCase):
        def test_languages_are_kept_apart(self):
            labels = Labels(Mock(side_effect=["Open", "Ouvrir"]))
            self.assertEqual([labels.get("open", code) for code in ("en", "fr", "en")], ["Open", "Ouvrir", "Open"])
