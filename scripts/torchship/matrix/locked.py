"""The torch of a row whose cell has a lock."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from torchship.core import report
from torchship.core.errors import BadInputError
from torchship.environment import lock
from torchship.environment.lock import Lock
from torchship.model.cell import Cell
from torchship.model.row import Row
from torchship.model.versions import VersionSpec

EACH_CELL = "{cell}"
EACH_CELL_FIX = "Put {cell} in the path, as in locks/{cell}.json."


def path_for(pattern: Path, row: Row) -> Path:
    return Path(str(pattern).replace(EACH_CELL, row.name))


def with_locked_torch(row: Row, torches: Sequence[VersionSpec] | None, replay: Lock | None) -> Row:
    """The row with its lock's torch.

    A lock outranks "the newest torch", and must agree with any that the user named.
    """
    if not replay or not replay.torch or replay.torch == row.cell.torch:
        return row
    locked, planned = replay.torch, row.cell.torch
    asked = torches is None or (
        bool(torches) and not any(spec.admits(Version(locked.version)) for spec in torches)
    )
    if locked.variant != planned.variant or (
        asked and locked.public_version != planned.public_version
    ):
        raise BadInputError(
            f"The lock holds torch {locked.version}, and this cell needs {planned.version}.",
            fix="Use the settings that the lock was made with, or remove it.",
        )
    if locked.version == planned.version and locked.sha256 == planned.sha256:
        return row

    def moved(cell: Cell) -> Cell:
        same = cell.torch == planned and cell.python == row.cell.python
        return replace(cell, torch=locked) if same else cell

    checks = tuple(replace(check, cell=moved(check.cell)) for check in row.checks)
    return replace(row, cell=moved(row.cell), checks=checks)


def planned(
    rows: Sequence[Row], torches: Sequence[VersionSpec] | None, pattern: Path | None
) -> tuple[Row, ...]:
    """The rows as their build jobs will replay them, so that the tests get the same torch."""
    if pattern and len(rows) > 1 and EACH_CELL not in str(pattern):
        # A filter may yet leave one row.
        report.warning(f"A lock describes one cell, and there are {len(rows)}. {EACH_CELL_FIX}")
        return tuple(rows)

    def replay(row: Row) -> Lock | None:
        path = pattern and path_for(pattern, row)
        return lock.read(path) if path and path.exists() else None

    return tuple(with_locked_torch(row, torches, replay(row)) for row in rows)
