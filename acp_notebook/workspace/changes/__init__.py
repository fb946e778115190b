"""Follows what an activity changes, and works out who changed each file."""
