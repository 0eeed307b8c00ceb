"""Gets a typed answer from an agent, which is a model's API, an agent CLI or a command."""
