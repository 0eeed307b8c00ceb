kind: drain
nodes:
  - id: reader
    intent: Make `expenses.read` take the CSV files that spreadsheets export.
    acceptance:
      - It copes with quoted fields, a UTF-8 byte order mark, blank lines and columns in any order.
      - Amounts become Decimal. One that is not a finite number raises ValueError, with `line N` in its message, counted as an editor does.
    writes: [expenses.py, test_expenses.py]
  - id: totals
    deps: [reader]
    intent: Add totals.py with `main(argv)`, where `argv` is a list holding one file's path. It returns an exit status.
    acceptance:
      - "It prints one line such as `food: 12.50` for each category, largest total first and then by name, and returns 0."
      - For a missing file or a bad amount it prints the reason to standard error, nothing to standard output, and returns 2.
    writes: [totals.py, test_totals.py]
files:
  expenses.py: |
    def read(path):
        """(category, amount) pairs from a file with the header `category,amount`."""
        with open(path) as file:
            rows = [line.strip().split(",") for line in file][1:]
        return [(category, float(amount)) for category, amount in rows]
  test_expenses.py: |
    import unittest
    from expenses import read

    class Expenses(unittest.TestCase):
        def test_missing_file(self):
            self.assertRaises(OSError, read, "missing.csv")
solution:
  expenses.py: |
    import csv
    from decimal import Context, Decimal


    def read(path):
        """(category, amount) pairs from a file with the columns `category` and `amount`."""
        pairs = []
        with open(path, newline="", encoding="utf-8-sig") as file:
            rows = csv.DictReader(file, restval="")
            for row in rows:
                amount = Decimal(row["amount"], Context(traps=[]))
                if not amount.is_finite():
                    raise ValueError(f"line {rows.reader.line_num}: bad amount {row['amount']!r}")
                pairs.append((row["category"], amount))
        return pairs
  totals.py: |
    import sys
    from collections import Counter

    from expenses import read


    def main(argv):
        totals = Counter()
        try:
            for category, amount in read(argv[0]):
                totals[category] += amount
        except (OSError, ValueError) as error:
            print(error, file=sys.stderr)
            return 2
        for category in sorted(totals, key=lambda name: (-totals[name], name)):
            print(f"{category}: {totals[category]:.2f}")
        return 0
hidden:
  test_hidden.py: |
    import io
    import tempfile
    import unittest
    from contextlib import redirect_stderr, redirect_stdout
    from totals import main

    def run(text):
        out, err = io.StringIO(), io.StringIO()
        with tempfile.NamedTemporaryFile() as file, redirect_stdout(out), redirect_stderr(err):
            file.write(text.encode())
            file.flush()
            return main([file.name if text else "missing.csv"]), out.getvalue(), err.getvalue()

    class Hidden(unittest.TestCase):
        def test_totals(self):
            text = '\ufeffamount,category\r\n0.1,tea\r\n\r\n0.2,tea\r\n0.3,"a, b"\r\n10,rent\r\n'
            self.assertEqual(run(text), (0, "rent: 10.00\na, b: 0.30\ntea: 0.30\n", ""))

        def test_errors(self):
            for amount in ("ten", "NaN", "Infinity", ""):
                status, out, err = run(f"category,amount\ntea,1\n\ntea,{amount}\n")
                self.assertEqual((status, out), (2, ""))
                self.assertIn("line 4", err)
            self.assertEqual(run("")[:2], (2, ""))
