kind: drain
nodes:
  - id: headings
    intent: Make `toc.headings` skip what only looks like a heading.
    acceptance:
      - A heading starts its line with one to six `#` and a space.
      - Lines inside a fenced block are skipped. A fence opens with three or more backticks or tildes, and closes with at least as many of the same.
    writes: [toc.py, test_toc.py]
  - id: anchors
    deps: [headings]
    intent: Make every link of `toc.contents` lead to a different anchor.
    acceptance: An anchor that is taken gets `-1`, `-2` and so on, using the first suffix that no earlier link has.
    writes: [toc.py, test_toc.py]
files:
  toc.py: |
    import re


    def headings(text):
        lines = [line for line in text.splitlines() if line.startswith("#")]
        return [(len(line) - len(line.lstrip("#")), line.lstrip("#").strip()) for line in lines]


    def anchor(title):
        return re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


    def contents(text):
        return [f"{'  ' * (level - 1)}- [{title}](#{anchor(title)})" for level, title in headings(text)]
  test_toc.py: |
    import unittest
    from toc import contents

    class Contents(unittest.TestCase):
        def test_nesting(self):
            self.assertEqual(contents("# A\n## B c"), ["- [A](#a)", "  - [B c](#b-c)"])
solution:
  toc.py: |
    import re


    def headings(text):
        found, fence = [], None
        for line in text.splitlines():
            if fence:
                fence = None if line.startswith(fence) else fence
            elif match := re.match("`{3,}|~{3,}", line):
                fence = match[0]
            elif match := re.match("(#{1,6}) (.*)", line):
                found.append((len(match[1]), match[2].strip()))
        return found


    def anchor(title):
        return re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


    def contents(text):
        lines, taken = [], set()
        for level, title in headings(text):
            name, number = anchor(title), 0
            while name in taken:
                number += 1
                name = f"{anchor(title)}-{number}"
            taken.add(name)
            lines.append(f"{'  ' * (level - 1)}- [{title}](#{name})")
        return lines
hidden:
  test_hidden.py: |
    import unittest
    from toc import contents, headings

    class Hidden(unittest.TestCase):
        def test_fences(self):
            text = "#tag\n####### x\n````md\n```\n# no\n~~~~\n# no\n`````\n## C#\n~~~\n# open"
            self.assertEqual(headings(text), [(2, "C#")])

        def test_anchors(self):
            links = contents("# Use\n# Use 1\n# use!\n# Use 2")
            self.assertEqual([link.split("#")[1] for link in links], ["use)", "use-1)", "use-2)", "use-2-1)"])
