"""Git: pygit2 for objects, refs and notes; the git program for worktrees, the index and hooks."""
