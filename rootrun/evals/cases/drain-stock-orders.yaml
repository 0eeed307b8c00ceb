kind: drain
nodes:
  - id: orders
    intent: "Mend two reports: a refused order sometimes still lowers the stock, and stock has been seen below zero."
    acceptance:
      - An order takes all of its lines or none. It may list one item several times.
      - Too little stock, or an unknown item, raises OutOfStock. A quantity under 1 raises ValueError.
      - The connection stays usable after a refusal, and an accepted order is committed.
    writes: [stock.py, test_stock.py]
files:
  stock.py: |
    import sqlite3


    class OutOfStock(Exception):
        pass


    def connect(counts):
        db = sqlite3.connect(":memory:")
        with db:
            db.execute("create table stock (item text primary key, count integer)")
            db.executemany("insert into stock values (?, ?)", counts.items())
        return db


    def order(db, lines):
        have = dict(db.execute("select item, count from stock"))
        for item, quantity in lines:
            if have[item] < quantity:
                raise OutOfStock(item)
            db.execute("update stock set count = count - ? where item = ?", (quantity, item))
        db.commit()
  test_stock.py: |
    import unittest
    from stock import OutOfStock, connect, order

    class Stock(unittest.TestCase):
        def test_too_many(self):
            self.assertRaises(OutOfStock, order, connect({"pen": 1}), [("pen", 2)])
solution:
  stock.py: |
    import sqlite3


    class OutOfStock(Exception):
        pass


    def connect(counts):
        db = sqlite3.connect(":memory:")
        with db:
            db.execute("create table stock (item text primary key, count integer)")
            db.executemany("insert into stock values (?, ?)", counts.items())
        return db


    def order(db, lines):
        take = "update stock set count = count - ? where item = ? and count >= ?"
        with db:
            for item, quantity in lines:
                if quantity < 1:
                    raise ValueError(f"cannot order {quantity} of {item}")
                if not db.execute(take, (quantity, item, quantity)).rowcount:
                    raise OutOfStock(item)
hidden:
  test_hidden.py: |
    import unittest
    from stock import OutOfStock, connect, order

    class Hidden(unittest.TestCase):
        def test_all_or_nothing(self):
            db = connect({"pen": 3, "ink": 1})
            for last in (("ink", 2), ("pen", 2), ("nib", 1)):
                self.assertRaises(OutOfStock, order, db, [("pen", 2), last])
            for last in (("ink", 0), ("pen", -1)):
                self.assertRaises(ValueError, order, db, [("pen", 2), last])
            order(db, [("pen", 1), ("pen", 2)])
            db.rollback()
            self.assertEqual(dict(db.execute("select item, count from stock")), {"pen": 0, "ink": 1})
