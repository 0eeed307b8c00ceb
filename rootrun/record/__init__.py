"""The event log, and the state, timeline and spend that are derived from it."""
