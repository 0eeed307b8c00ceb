# The tools come from .venv, which the README's test command creates.
repos:
  - repo: local
    hooks:
      - id: ruff
        name: ruff check
        entry: .venv/bin/ruff check --fix
        language: system
        types: [python]
      - id: format
        name: ruff format
        entry: .venv/bin/ruff format
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy
        language: system
        files: ^(rootrun|hooks|graphs)/
        pass_filenames: false
      - id: imports
        name: import-linter
        entry: .venv/bin/lint-imports
        language: system
        files: ^rootrun/
        pass_filenames: false
