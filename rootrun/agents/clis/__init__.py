"""Agent CLIs. Claude Code and Codex have adapters here, and the rest is shared with agents/acp too."""
