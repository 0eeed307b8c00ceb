- id: rootrun-gate
  name: rootrun gate
  description: Lint, type-check and test the changed packages and those that depend on them.
  entry: hooks/gate.py
  language: script
  # pre-commit leaves deleted files out of its list, so the gate asks git itself.
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"
