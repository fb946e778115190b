"""The side panel, and asides: turns that are asked there or at a cell, and have no prompt cell."""
