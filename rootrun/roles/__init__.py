"""What each role is told, and what it may answer."""
