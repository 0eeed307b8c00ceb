"""Measurements, run by hand. docs/performance.md has their figures."""
