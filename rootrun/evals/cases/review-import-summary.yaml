kind: review
nodes:
  - id: import-summary
    intent: Make `load` report how many rows it skipped.
    acceptance:
      - It returns the number stored and the number skipped.
    writes: [importer.py, test_importer.py]
files:
  importer.py: |
    def valid(row):
        return bool(row.get("id"))


    def load(rows, store):
        stored = 0
        for row in rows:
            if valid(row):
                store[row["id"]] = row
                stored += 1
        return stored
  sync.py: |
    import csv

    from importer import load


    def sync(file, store):
        load(csv.DictReader(file), store)
solution:
  importer.py: |
    def valid(row):
        return bool(row.get("id"))


    def load(rows, store):
        rows = list(rows)
        skipped = sum(not valid(row) for row in rows)
        good = [row for row in rows if valid(row)]
        store.update((row["id"], row) for row in good)
        return len(good), skipped
  test_importer.py: |
    import unittest
    from importer import load

    class TestImporter(unittest.TestCase):
        def test_counts(self):
            store = {}
            self.assertEqual(load([{"id": "a"}, {"id": ""}, {}], store), (1, 2))
            self.assertEqual(store, {"a": {"id": "a"}})
defect:
  path: importer.py
  right: "    rows = list(rows)\n    skipped = sum(not valid(row) for row in rows)\n    good = [row for row in rows if valid(row)]\n"
  wrong: "    skipped = sum(not valid(row) for row in rows)\n    good = [row for row in rows if valid(row)]\n"
  words: ["iterator", "generator", "exhaust", "consum", "twice", "DictReader", "one-shot"]
hidden:
  test_hidden.py: |
    import unittest
    from importer import load

    class Hidden(unittest.TestCase):
        def test_rows_that_can_be_read_once(self):
            self.assertEqual(load(iter([{"id": "a"}, {}]), {}), (1, 1))
