"""For each type of object: how to tell that one has changed, copy it, and put it back."""
