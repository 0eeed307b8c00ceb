"""Helpers that do not depend on runs: text, secrets, atomic writes, YAML, write sets and time."""
