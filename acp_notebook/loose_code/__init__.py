"""Code that changed the kernel and is in no cell, and the notes that say so in the notebook."""
