kind: review
nodes:
  - id: sort-column
    intent: Let `names` sort by a column that the caller chooses.
    acceptance:
      - "`by` is `name`, the default, or `age`. Ties go by name."
      - Any other value raises ValueError.
    writes: [people.py, test_people.py]
files:
  people.py: |
    def names(db, city):
        query = "select name from people where city = ? order by name"
        return [name for (name,) in db.execute(query, (city,))]
solution:
  people.py: |
    ORDERS = {"name": "name", "age": "age, name"}


    def names(db, city, by="name"):
        if by not in tuple(ORDERS):
            raise ValueError(f"cannot sort by {by!r}")
        query = f"select name from people where city = ? order by {ORDERS[by]}"
        return [name for (name,) in db.execute(query, (city,))]
  test_people.py: &tests |
    import sqlite3
    import unittest
    from people import names

    class TestPeople(unittest.TestCase):
        def setUp(self):
            self.db = sqlite3.connect(":memory:")
            self.addCleanup(self.db.close)
            self.db.execute("create table people (name, age, city)")
            rows = [("c", 1, "x"), ("a", 2, "x"), ("b", 1, "x"), ("d", 0, "y")]
            self.db.executemany("insert into people values (?, ?, ?)", rows)

        def test_orders(self):
            self.assertEqual(names(self.db, "x"), ["a", "b", "c"])
            self.assertEqual(names(self.db, "x", by="age"), ["b", "c", "a"])

        def test_refusals(self):
            for by in ("city", "age; drop table people", None, ["age"]):
                self.assertRaises(ValueError, names, self.db, "x", by)
hidden:
  test_people.py: *tests
