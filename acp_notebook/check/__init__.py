"""Checks an agent against the protocol."""
