"""A run: setting it up, draining it, and answering it."""
