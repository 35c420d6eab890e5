"""Stands between a build and its compilers. It runs on the build's Python, as `compiling`."""
