"""Finds what an agent's code has damaged in tables. docs/reference.md states the rules."""
