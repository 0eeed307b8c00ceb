"""The tools that an agent can be given, whichever back end runs it."""
