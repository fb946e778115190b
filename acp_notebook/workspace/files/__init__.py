"""Reading and writing the files in the roots, in step with the user's editors."""
