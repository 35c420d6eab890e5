"""The concepts that every command shares: cells, rows, occasions, wheels and GPUs."""
