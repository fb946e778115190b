"""What an agent may use: roots, files, terminals, the kernel and the notebook."""
