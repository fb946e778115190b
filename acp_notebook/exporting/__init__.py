"""Turns a notebook into one that needs neither this package nor an agent."""
