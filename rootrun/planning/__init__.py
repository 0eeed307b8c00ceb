"""The stages before a drain: plan, graph and council."""
