"""Small helpers that know nothing of runs: safe text, secrets, whole-file writes, YAML and write sets."""
