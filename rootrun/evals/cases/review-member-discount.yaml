kind: review
nodes:
  - id: member-discount
    intent: Let a product set its own member discount, in place of the shop's.
    acceptance:
      - "`price` takes `discount`, in percent, from the product if it has one, and from the shop otherwise."
    writes: [prices.py, test_prices.py]
files:
  prices.py: |
    SHOP = {"discount": 10, "tax": 20}


    def price(product, member):
        """In cents, with tax."""
        cents = product["cents"]
        if member:
            cents -= cents * SHOP["discount"] // 100
        return cents + cents * SHOP["tax"] // 100


    def total(products, member=False):
        return sum(price(product, member) for product in products)
solution:
  prices.py: |
    SHOP = {"discount": 10, "tax": 20}


    def price(product, member):
        """In cents, with tax."""
        cents = product["cents"]
        if member:
            discount = product.get("discount", SHOP["discount"])
            cents -= cents * discount // 100
        return cents + cents * SHOP["tax"] // 100


    def total(products, member=False):
        return sum(price(product, member) for product in products)
  test_prices.py: |
    import unittest
    from prices import price

    class TestPrices(unittest.TestCase):
        def test_own_and_default(self):
            self.assertEqual(price({"cents": 1000, "discount": 50}, True), 600)
            self.assertEqual(price({"cents": 1000}, True), 1080)
            self.assertEqual(price({"cents": 1000, "discount": 50}, False), 1200)
defect:
  path: prices.py
  right: "product.get(\"discount\", SHOP[\"discount\"])"
  wrong: "product.get(\"discount\") or SHOP[\"discount\"]"
  words: ["zero", "fals", " 0", "`0", "=0", ":0"]
hidden:
  test_hidden.py: |
    import unittest
    from prices import price

    class Hidden(unittest.TestCase):
        def test_no_discount(self):
            self.assertEqual(price({"cents": 1000, "discount": 0}, True), 1200)
