"""What an agent works on: files, terminals, the kernel and the notebook."""
