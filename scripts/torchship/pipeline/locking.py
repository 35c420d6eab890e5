"""A cell's lock: replaying its torch, and writing it after the build."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from torchship.core.errors import BadInputError
from torchship.environment import create
from torchship.environment.lock import Lock
from torchship.environment.prefix import Environment
from torchship.model.cell import Cell, Torch
from torchship.model.row import Row
from torchship.model.versions import VersionSpec


def with_locked_torch(row: Row, torches: Sequence[VersionSpec] | None, replay: Lock | None) -> Row:
    """A lock outranks "the newest torch", and must agree with any that the user named."""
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


@contextmanager
def written(path: Path | None, environment: Environment, torch: Torch) -> Iterator[None]:
    """Write the lock once the block has built, or failed to, unless it is there already."""
    try:
        yield
    finally:
        if path and not path.exists() and (made := create.snapshot(environment)):
            # Torch and its companions are locked by address, in `torch`.
            held = {pin.partition("==")[0] for pin in environment.held()}
            others = {name: v for name, v in made.python_packages.items() if name not in held}
            replace(made, torch=torch, python_packages=others).write(path)
