"""Measuring a configuration on fixed cases. docs/evals.md is its manual."""
