name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Allow the user namespaces that bubblewrap needs
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  macos:
    runs-on: macos-15
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: brew install git git-lfs git-crypt direnv mise
      - run: npm install --prefix tests/support/npm --no-package-lock
      - run: python -m venv .venv && .venv/bin/pip install -e ".[all]"
      # Without CI, a test is skipped if it needs something that only Linux has.
      - run: env -u CI .venv/bin/pytest
