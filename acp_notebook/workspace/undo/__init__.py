"""Keeps account of a turn's edits, and takes them back."""
