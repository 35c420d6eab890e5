"""Conda environments with Python and a toolchain, and installing into them."""
