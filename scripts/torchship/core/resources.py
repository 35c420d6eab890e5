"""The cores and memory that this process may use, within a container's limits."""

from __future__ import annotations

import math
import os
import sys
from contextlib import suppress
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")


def cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError):
        quota, period = (CGROUP / "cpu.max").read_text().split()
        count = min(count or 1, math.ceil(int(quota) / int(period)))
    return count or 1


def memory(*, available: bool = False) -> int:
    import psutil

    status = psutil.virtual_memory()
    # macOS fills its memory with what it can compress, and counts little as available.
    amount: int = status.available if available and sys.platform != "darwin" else status.total
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            amount = min(amount, int((CGROUP / name).read_text()))
    return amount
