"""A PyTorch operator in a plain shared library."""

from pathlib import Path

import torch

torch.ops.load_library(str(Path(__file__).with_name("libclip_ops.so")))


def clip(x: torch.Tensor, limit: float) -> torch.Tensor:
    """Return ``x`` with each value moved into ``[-limit, limit]``."""
    return torch.ops.clip.clip(x, limit)
