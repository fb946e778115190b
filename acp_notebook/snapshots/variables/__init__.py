"""Keeps the past of the kernel's variables, and puts it back in place. See docs/rewind.md."""
