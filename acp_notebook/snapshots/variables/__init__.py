"""Keeps the past of the kernel's variables, and puts it back in place.

`deepcopy` and pickle would run the user's code, and part views from their base. So each variable is
followed to the objects in it, and a keeper for each type copies one object's own state. Writing
that back in place preserves what the objects share.
"""
