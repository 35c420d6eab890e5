"""Scripts that run on the Python of the real conda."""
