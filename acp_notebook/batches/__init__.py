"""One prompt over many rows: what `agent.map` does."""
