"""``a * x + y`` as a PyTorch operator."""

import torch

from axpy import _C  # noqa: F401

__all__ = ["axpy"]


def axpy(a: float, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """Return ``a * x + y`` for two float32 tensors of one shape."""
    return torch.ops.axpy.axpy(a, x, y)
