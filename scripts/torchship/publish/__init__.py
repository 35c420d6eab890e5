"""Publishing checked wheels to PyPI, or to an index with one folder per variant."""
