"""Scripts that run inside the build, on its Python."""
