"""Uploads to PyPI, and to servers that speak its protocol."""
