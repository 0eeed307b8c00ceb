"""Small helpers that know nothing of runs: safe text, secrets, whole-file writes, YAML, write sets, time."""
