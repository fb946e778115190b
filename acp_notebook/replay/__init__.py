"""Decides which record answers a prompt, replays it, and records the turns that had none."""
