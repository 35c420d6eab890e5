"""A PyTorch operator in a plain shared library."""

import sys
from pathlib import Path

import torch

_ENDING = {"darwin": "dylib", "win32": "dll"}.get(sys.platform, "so")
torch.ops.load_library(str(Path(__file__).with_name(f"libclip_ops.{_ENDING}")))


def clip(x: torch.Tensor, limit: float) -> torch.Tensor:
    """Return ``x`` with each value moved into ``[-limit, limit]``."""
    return torch.ops.clip.clip(x, limit)
