"""Which agents there are, and how each one starts."""
