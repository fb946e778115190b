"""Finds what an agent's code has damaged in tables. docs/damage.md states the rules."""
