"""A deterministic agent with no model. It uses the official SDK and nothing else of ours."""
