"""The swish activation."""

import torch


def swish(x: torch.Tensor, beta: float = 1.0) -> torch.Tensor:
    """Return ``x * sigmoid(beta * x)``."""
    return x * torch.sigmoid(beta * x)
