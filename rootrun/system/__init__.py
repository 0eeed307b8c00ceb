"""The operating system: child processes, the sandbox, locks and the clock."""
