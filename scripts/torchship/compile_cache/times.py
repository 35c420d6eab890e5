"""How long each of a project's compiles took, for balancing shards."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from torchship.compile_cache.model import CacheUse
from torchship.core import cache, files, stored
from torchship.model.row import Row


@dataclass(frozen=True)
class _Times:
    FORMAT: ClassVar[int] = 1

    seconds: dict[str, float]


def _path(row: Row) -> Path:
    key = files.fingerprint(row.project_name, str(row.cell.variant), row.cell.compiler.family)
    return cache.COMPILE_TIMES.folder() / f"{key}.json"


def recall(row: Row) -> dict[str, float]:
    found = stored.recall(_Times, _path(row))
    return found.seconds if found else {}


def record(row: Row, use: CacheUse) -> None:
    """Save the time of each compile.

    Only a whole build may do so, since all shards of one build must see the same times.
    """
    seconds = {each.object: each.seconds for each in use.files if each.seconds}
    if seconds and seconds != recall(row):
        stored.write(_path(row), _Times(seconds))
