"""The kernel's one list of change sets, and the rewinding and redoing of them."""
