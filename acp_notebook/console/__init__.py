"""Turns and questions on a terminal."""
