"""Works inside the running kernel: the agent's code, recent cells, and the shell stream."""
