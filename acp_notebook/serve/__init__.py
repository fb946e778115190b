"""Puts an agent that speaks over stdio on a URL."""
