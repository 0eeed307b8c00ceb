kind: review
nodes:
  - id: month-steps
    intent: Stop `add_months` from failing on days that the later month lacks.
    acceptance:
      - Such a day becomes the last of that month. Other results stay the same.
    writes: [billing.py, test_billing.py]
files:
  billing.py: |
    def add_months(day, months):
        year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
        return day.replace(year=year, month=month + 1)


    def due_dates(start, count):
        return [add_months(start, n) for n in range(1, count + 1)]
solution:
  billing.py: |
    from calendar import monthrange


    def add_months(day, months):
        year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
        last = monthrange(year, month + 1)[1]
        return day.replace(year=year, month=month + 1, day=min(day.day, last))


    def due_dates(start, count):
        return [add_months(start, n) for n in range(1, count + 1)]
  test_billing.py: &tests |
    import unittest
    from datetime import date
    from billing import add_months, due_dates

    class TestBilling(unittest.TestCase):
        def test_short_months(self):
            self.assertEqual(due_dates(date(2028, 1, 31), 3), [date(2028, 2, 29), date(2028, 3, 31), date(2028, 4, 30)])
            self.assertEqual(add_months(date(2028, 2, 29), 12), date(2029, 2, 28))
            self.assertEqual(add_months(date(2028, 1, 31), -2), date(2027, 11, 30))

        def test_other_days(self):
            self.assertEqual(add_months(date(2027, 11, 15), 1), date(2027, 12, 15))
            self.assertEqual(add_months(date(2027, 12, 15), 1), date(2028, 1, 15))
hidden:
  test_billing.py: *tests
