"""The magics. Each only parses, calls and displays."""
