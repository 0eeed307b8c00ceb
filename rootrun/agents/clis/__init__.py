"""Claude Code and Codex as agents. Each has an adapter; agent.py holds what they share."""
