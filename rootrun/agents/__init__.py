"""Who answers: a model in a tool loop, or a command."""
