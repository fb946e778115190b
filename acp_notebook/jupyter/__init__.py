"""The entry points: magics, the running cell, and the kernel's side of the front end."""
