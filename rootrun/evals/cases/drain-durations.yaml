kind: drain
nodes:
  - id: durations
    intent: Let `parse` in durations.py read compound durations such as `1h30m`, and add `show(seconds)`, its inverse.
    acceptance:
      - The units are d, h, m and s. Each appears at most once, largest first, with optional spaces between the parts.
      - Whatever `parse` accepts today means the same afterwards. Anything else raises ValueError.
      - "`show` gives the parts that are not zero, with no spaces, and `0s` for zero. A negative raises ValueError."
    writes: [durations.py, test_durations.py]
files:
  durations.py: |
    UNITS = {"h": 3600, "m": 60, "s": 1}


    def parse(text):
        text = text.strip().lower()
        if text.isdecimal():
            return int(text)
        if text[:-1].isdecimal() and text[-1] in UNITS:
            return int(text[:-1]) * UNITS[text[-1]]
        raise ValueError(f"not a duration: {text!r}")
  test_durations.py: |
    import unittest
    from durations import parse

    class Durations(unittest.TestCase):
        def test_minutes(self):
            self.assertEqual(parse("5m"), 300)
solution:
  durations.py: |
    import re

    UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
    COMPOUND = re.compile("".join(rf"(?:(\d+){unit} *)?" for unit in UNITS))


    def parse(text):
        text = text.strip().lower()
        if text.isdecimal():
            return int(text)
        if text and (match := COMPOUND.fullmatch(text)):
            return sum(int(n or 0) * size for n, size in zip(match.groups(), UNITS.values()))
        raise ValueError(f"not a duration: {text!r}")


    def show(seconds):
        if seconds < 0:
            raise ValueError("a duration cannot be negative")
        text = ""
        for unit, size in UNITS.items():
            count, seconds = divmod(seconds, size)
            text += f"{count}{unit}" if count else ""
        return text or "0s"
hidden:
  test_hidden.py: |
    import unittest
    from durations import parse, show

    class Hidden(unittest.TestCase):
        def test_parse(self):
            for text, seconds in {"1h30m": 5400, "2d 5s": 172805, " 90M ": 5400, "45": 45, "0s": 0}.items():
                self.assertEqual(parse(text), seconds)

        def test_refusals(self):
            for text in ("", " ", "h", "30m1h", "1h1h", "1h30", "-5s", "1.5h", "1hx"):
                self.assertRaises(ValueError, parse, text)

        def test_show(self):
            self.assertEqual([show(n) for n in (0, 3601, 90061)], ["0s", "1h1s", "1d1h1m1s"])
            self.assertRaises(ValueError, show, -1)
