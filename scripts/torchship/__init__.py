"""Build, verify and publish wheels and docs of PyTorch libraries."""

__version__ = "1.0.0"
