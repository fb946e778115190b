"""For learning ACP: the demo agent."""
