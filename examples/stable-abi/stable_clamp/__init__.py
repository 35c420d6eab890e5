"""An operator that is compiled once, and runs on torch 2.10 and later."""

import torch

from stable_clamp import _C  # noqa: F401


def clamp(values: torch.Tensor, low: float, high: float) -> torch.Tensor:
    return torch.ops.stable_clamp.clamp(values, low, high)
