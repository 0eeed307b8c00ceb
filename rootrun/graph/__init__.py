"""The graph: its nodes, its file and its schedule."""
