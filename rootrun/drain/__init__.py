"""Running a graph: start-up, replaying commits on a new base, the loop, and notification."""
