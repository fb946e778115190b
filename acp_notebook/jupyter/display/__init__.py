"""Shows turns and cards in a notebook's cells."""
