"""Scripts that run inside the environment that holds torch."""
