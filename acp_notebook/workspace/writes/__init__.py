"""Finds the paths that a command or code is going to change, before it does."""
