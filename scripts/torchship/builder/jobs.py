"""How many files can be compiled at once."""

from __future__ import annotations

from torchship.core import resources
from torchship.model.cell import Variant

GB = 10**9
# One file that includes torch's headers, as measured with gcc and with nvcc.
MEMORY_PER_JOB = {"host": 2 * GB, "device": 5 * GB}


def allowed(variant: Variant, core_count: int, free_memory: int) -> int:
    per_job = MEMORY_PER_JOB["device" if variant.is_gpu else "host"]
    return max(1, min(core_count, free_memory // per_job))


def budget(variant: Variant) -> int:
    return allowed(variant, resources.cores(), resources.memory(available=True))


def last_round(variant: Variant) -> int:
    """How many files may compile at once near the end of a build.

    Seven files take two cores four rounds, or three and a half if the last three share them.
    """
    return allowed(variant, 2 * resources.cores() - 1, resources.memory(available=True))
