# For `rootrun demo`: the sample repository, and what scripted_agent.py does at each step of search.yaml.
repository:
  .gitignore: |
    __pycache__/
    /rootrun.yaml
  README.md: |
    # notes

    Each note is a text file whose first line is its title.
  notes/__init__.py: |
    from pathlib import Path
    from typing import NamedTuple


    class Note(NamedTuple):
        title: str
        body: str = ""


    def load(folder):
        texts = [path.read_text() for path in sorted(Path(folder).glob("*.txt"))]
        return [Note(*text.strip().split("\n", 1)) for text in texts]
  examples/bread.txt: |
    Rye bread
    Let it rest overnight.
  examples/soup.txt: |
    Onion soup with bread
    Brown the onions slowly.
  tests/__init__.py: |
    # The hook runs these with `python -m unittest`.
  tests/test_notes.py: |
    import unittest

    from notes import Note, load


    class Load(unittest.TestCase):
        def test_the_first_line_is_the_title(self):
            self.assertEqual(load("examples")[0], Note("Rye bread", "Let it rest overnight."))

turns:
  index:
    implement:
      seconds: 2
      write:
        notes/index.py: |
          def search(notes, query):
              words = set(query.split())
              scores = {note: len(words & set(note.title.lower().split())) for note in notes}
              return sorted((note for note in notes if scores[note]), key=lambda note: -scores[note])
        tests/test_index.py: |
          import unittest

          from notes import load
          from notes.index import search


          class Search(unittest.TestCase):
              def test_more_words_come_first(self):
                  found = search(load("examples"), "onion bread")
                  self.assertEqual([note.title for note in found], ["Onion soup with bread", "Rye bread"])
      answer: {status: ready, message: "Search notes by title\n\nA note scores a point for each word of the query."}
    review:
      seconds: 1
      answer:
        findings:
          - severity: high
            path: notes/index.py
            line: 2
            claim: A query with a capital letter finds nothing.
            evidence: Titles are lowered but the query is not, so "Rye" misses "Rye bread".
    rule:
      answer:
        rulings: [{finding: F1, uphold: true, reason: The acceptance says that lookup ignores case.}]
    reconcile:
      seconds: 1
      edit:
        notes/index.py: [query.split(), query.lower().split()]
        tests/test_index.py: ['"onion bread"', '"Onion BREAD"']
      answer:
        status: ready
        replies: [{finding: F1, action: fixed, note: The query is lowered too; the test now mixes case.}]

  export:
    implement:
      seconds: 1
      write:
        notes/export.py: |
          def as_markdown(notes):
              return "\n".join(f"# {note.title}\n\n{note.body}" for note in notes)
        tests/test_export.py: |
          import unittest

          from notes import Note
          from notes.export import as_markdown


          class Export(unittest.TestCase):
              def test_each_note_is_a_section(self):
                  notes = [Note("A", "one"), Note("B", "two")]
                  self.assertEqual(as_markdown(notes), "# A\n\none\n\n# B\n\ntwo\n")
      answer: {status: ready, message: Export notes as Markdown}
    fix:
      seconds: 1
      edit:
        notes/export.py: ['{note.body}"', '{note.body}\n"']

  cli:
    implement:
      seconds: 1.5
      write:
        notes/__main__.py: |
          import sys

          from notes import load
          from notes.index import search

          for note in search(load(sys.argv[1]), " ".join(sys.argv[2:])):
              print(note.title)
        tests/test_cli.py: |
          import subprocess
          import sys
          import unittest


          class Command(unittest.TestCase):
              def test_it_prints_titles(self):
                  printed = subprocess.check_output([sys.executable, "-m", "notes", "examples", "RYE"], text=True)
                  self.assertEqual(printed, "Rye bread\n")
      answer: {status: ready, message: Add a search command}

  docs:
    implement:
      answer: {status: wait, message: The examples depend on what cli and export really do.}
    catch-up:
      edit:
        README.md:
          - "its title.\n"
          - |
            its title.

            Search titles with `python -m notes examples bread`.

            Export with `notes.export.as_markdown(notes.load("examples"))`.
      answer: {status: ready, message: Describe search and export}
