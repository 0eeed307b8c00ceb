"""The operating system: child processes, the sandbox and file locks."""
