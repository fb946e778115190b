"""Connections, the state of sessions, and running turns. All of it runs on the event loop."""
