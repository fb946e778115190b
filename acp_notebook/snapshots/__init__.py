"""Captures, compares and restores files and variables. It knows nothing of turns or agents."""
