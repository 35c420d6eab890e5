"""Pairs wheels with the rows that were planned, so that a release is never partial."""

from __future__ import annotations

import fnmatch
from collections.abc import Sequence
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from torchship.matrix import document
from torchship.model.cell import Cell
from torchship.model.row import Row
from torchship.model.wheel import WheelInfo


def read_rows(given: str) -> list[Row]:
    return [Row.from_json(each) for each in document.read(given).rows]


def _same_cell(built: Cell, planned: Cell, *, pure: bool) -> bool:
    """A record may know more than the plan did: Python's patch, or the compiler's version."""
    ours, theirs = (f"{cell.compiler}.".replace("-", ".") for cell in (built, planned))
    return (
        built.python.abi_tag == planned.python.abi_tag
        and built.torch.public_version == planned.torch.public_version
        and (built.variant, built.platform) == (planned.variant, planned.platform)
        and (pure or ours.startswith(theirs) or theirs.startswith(ours))
    )


def _is_named_for(wheel: WheelInfo, row: Row) -> bool:
    name = row.distribution_name or row.project_name
    try:
        version = Version(row.version or wheel.version.public)
    except InvalidVersion:
        return False
    return (
        (not name or canonicalize_name(name) == wheel.name)
        and version == Version(wheel.version.public)
        and row.local_label.lower() in ("", wheel.version.local)
    )


def rows_of(wheel: WheelInfo, path: Path, rows: Sequence[Row]) -> list[Row]:
    """By the artifact's folder in `path`, else by the build record, else by the file name."""
    named = [row for row in rows if _is_named_for(wheel, row)]
    if any(row.artifact_name in path.parts for row in rows):
        return [row for row in named if row.artifact_name in path.parts]
    if wheel.record:
        built = wheel.record.cell
        return [row for row in named if _same_cell(built, row.cell, pure=wheel.file_name.is_pure)]
    return [
        row
        for row in named
        if wheel.file_name.is_pure or fnmatch.fnmatch(wheel.path.name, row.wheel_name)
    ]
