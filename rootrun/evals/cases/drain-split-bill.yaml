kind: drain
nodes:
  - id: allocate
    intent: Add `allocate(cents, weights)` to money.py. It splits an amount in proportion to whole-number weights.
    acceptance:
      - It returns a list of whole cents that add up to the amount exactly, however large that is.
      - Shares are rounded down. The cents left over go, one each, to the largest remainders, earliest first among equals.
      - A negative amount gives the negated shares of the positive one.
      - A negative weight, or no positive one, raises ValueError.
    writes: [money.py, test_money.py]
  - id: bill
    deps: [allocate]
    intent: Make `bill.lines` use `allocate`, so that its lines add up to the total.
    acceptance: The format and order of the lines stay, and a person whose share is zero gets no line.
    writes: [bill.py, test_bill.py]
files:
  money.py: |
    def show(cents):
        return f"{'-' * (cents < 0)}{abs(cents) // 100}.{abs(cents) % 100:02}"
  bill.py: |
    from money import show


    def lines(cents, people):
        """`people` maps each name to a weight."""
        whole = sum(people.values())
        return [f"{name}: {show(round(cents * weight / whole))}" for name, weight in people.items()]
  test_bill.py: |
    import unittest
    from bill import lines

    class Bill(unittest.TestCase):
        def test_halves(self):
            self.assertEqual(lines(300, {"a": 1, "b": 1}), ["a: 1.50", "b: 1.50"])
solution:
  money.py: |
    def show(cents):
        return f"{'-' * (cents < 0)}{abs(cents) // 100}.{abs(cents) % 100:02}"


    def allocate(cents, weights):
        if not any(weights) or min(weights) < 0:
            raise ValueError("weights must be zero or more, and one must be positive")
        if cents < 0:
            return [-share for share in allocate(-cents, weights)]
        whole = sum(weights)
        shares = [cents * weight // whole for weight in weights]
        order = sorted(range(len(weights)), key=lambda i: -(cents * weights[i] % whole))
        for i in order[: cents - sum(shares)]:
            shares[i] += 1
        return shares
  bill.py: |
    from money import allocate, show


    def lines(cents, people):
        """`people` maps each name to a weight."""
        shares = allocate(cents, list(people.values()))
        return [f"{name}: {show(share)}" for name, share in zip(people, shares) if share]
hidden:
  test_hidden.py: |
    import unittest
    from bill import lines
    from money import allocate

    class Hidden(unittest.TestCase):
        def test_remainders(self):
            self.assertEqual(allocate(100, [1, 1, 1]), [34, 33, 33])
            self.assertEqual(allocate(10, [0, 1, 2]), [0, 3, 7])
            self.assertEqual(allocate(-100, [1, 1, 1]), [-34, -33, -33])
            self.assertEqual(allocate(10**20 + 1, [1, 1]), [5 * 10**19 + 1, 5 * 10**19])

        def test_refusals(self):
            for weights in ([], [0, 0], [2, -1]):
                self.assertRaises(ValueError, allocate, 5, weights)

        def test_lines(self):
            self.assertEqual(lines(-2, {"z": 1, "y": 1, "x": 1}), ["z: -0.01", "y: -0.01"])
