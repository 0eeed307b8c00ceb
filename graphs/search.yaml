# The graph that `rootrun demo` drains, on a small note-keeping package.
name: search
nodes:
  - id: index
    intent: Add `notes.index.search(notes, query)`, which returns the notes whose titles share a word with the query.
    acceptance:
      - Lookup ignores case.
      - Notes that match more words come first.
    writes: [notes/index.py, tests/test_index.py]

  - id: export
    intent: Add `notes.export.as_markdown(notes)`, which joins notes into one document.
    acceptance: Each note is a section under its title, and the document ends in one newline.
    writes: [notes/export.py, tests/test_export.py]

  - id: cli
    deps: [index]
    intent: Add the command `python -m notes FOLDER WORD...`.
    acceptance: It prints matching titles, best first.
    writes: [notes/__main__.py, tests/test_cli.py]

  - id: docs
    deps: [cli, export]
    intent: Describe search and export in the README.
    acceptance: Each has an example that runs.
    writes: [README.md]
