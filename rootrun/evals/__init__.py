"""Measures a configuration on fixed cases. See "Evals" in docs/agents.md."""
