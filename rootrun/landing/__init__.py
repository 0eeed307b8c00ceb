"""Putting a snapshot through the gate, and publishing it on the branch."""
