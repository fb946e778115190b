"""A transcript as text, as HTML and as a live widget."""
