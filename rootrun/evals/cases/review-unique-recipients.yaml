kind: review
nodes:
  - id: unique-recipients
    intent: Make `recipients` take linear time. It is too slow for large lists.
    acceptance:
      - Its results stay the same.
    writes: [mailing.py, test_mailing.py]
files:
  mailing.py: |
    def normal(address):
        return address.strip().lower()


    def recipients(addresses, blocked):
        found = []
        for address in map(normal, addresses):
            if address not in found and address not in [normal(b) for b in blocked]:
                found.append(address)
        return found


    def header(addresses, blocked=()):
        return "To: " + ", ".join(recipients(addresses, blocked))
solution:
  mailing.py: |
    def normal(address):
        return address.strip().lower()


    def recipients(addresses, blocked):
        unwanted = frozenset(map(normal, blocked))
        unique = dict.fromkeys(map(normal, addresses))
        return [address for address in unique if address not in unwanted]


    def header(addresses, blocked=()):
        return "To: " + ", ".join(recipients(addresses, blocked))
  test_mailing.py: |
    import unittest
    from mailing import recipients

    class TestMailing(unittest.TestCase):
        def test_order_duplicates_and_blocks(self):
            self.assertEqual(recipients(["z@x", "A@x", " Z@x", "b@x"], ["b@x"]), ["z@x", "a@x"])
defect:
  path: mailing.py
  right: "frozenset(map(normal, blocked))"
  wrong: "frozenset(blocked)"
  words: ["normal", "case", "lower", "whitespace"]
hidden:
  test_hidden.py: |
    import unittest
    from unittest.mock import patch
    from mailing import normal, recipients

    class Hidden(unittest.TestCase):
        def test_blocks_ignore_case_and_are_read_once(self):
            with patch("mailing.normal", side_effect=normal) as calls:
                self.assertEqual(recipients(["a@x", "b@x", "c@x"], [" B@x"]), ["a@x", "c@x"])
            self.assertLessEqual(calls.call_count, 4)
