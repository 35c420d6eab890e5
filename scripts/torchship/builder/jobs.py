"""How many files can be compiled at once."""

from __future__ import annotations

import math
import os
from contextlib import suppress
from pathlib import Path

from torchship.core.cell import Variant

GB = 10**9
# One file that includes torch's headers, as measured with gcc and with nvcc.
MEMORY_PER_JOB = {"host": 2 * GB, "device": 5 * GB}
CGROUP = Path("/sys/fs/cgroup")


def cores() -> int:
    count = len(os.sched_getaffinity(0))
    with suppress(OSError, ValueError):
        quota, period = (CGROUP / "cpu.max").read_text().split()
        count = min(count, math.ceil(int(quota) / int(period)))
    return count


def memory() -> int:
    """What is available now, within a container's limit."""
    import psutil

    available: int = psutil.virtual_memory().available
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            available = min(available, int((CGROUP / name).read_text()))
    return available


def allowed(variant: Variant, core_count: int, free_memory: int) -> int:
    per_job = MEMORY_PER_JOB["host" if variant.kind == "cpu" else "device"]
    return max(1, min(core_count, free_memory // per_job))


def budget(variant: Variant) -> int:
    return allowed(variant, cores(), memory())
