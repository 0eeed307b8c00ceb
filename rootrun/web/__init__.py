"""The browser page, and the HTTP API behind it."""
