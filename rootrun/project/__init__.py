"""A run as seen from outside: where it stands, and the requests that a person can make of it."""
