"""Keeps the kernel's state outside its variables, and puts it back. See docs/rewind.md."""
