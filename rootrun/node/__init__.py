"""Taking one node through its steps, from the first turn to its commit."""
