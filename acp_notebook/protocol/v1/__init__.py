"""Version 1 of ACP."""
