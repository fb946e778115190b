"""Notebooks as documents: their cells, the turns saved in them, and running them afresh."""
