"""Keeps the kernel's state outside its variables, and puts it back."""
