"""What kernels stand on: compilation, shared memory, vector lanes and threads."""
