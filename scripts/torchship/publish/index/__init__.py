"""A static index with one folder per variant, in a folder or a bucket."""
