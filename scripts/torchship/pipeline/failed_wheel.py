"""Keeps a wheel whose test failed."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from torchship.builder import build
from torchship.core import cache, files, report
from torchship.model.row import Check, Row


@dataclass(frozen=True)
class Kept:
    """A wheel that is kept, the `check` that it failed, and a `project` that outlasts the run."""

    wheel: Path
    project: Path
    check: Check


def _folder(row: Row, output: Path) -> Path:
    """Where the wheel is kept: in the cache, since publishing searches folders at any depth."""
    return cache.WORK.folder() / f"failed-{files.fingerprint(row.name, output.absolute())}"


def forget(row: Row, output: Path) -> None:
    shutil.rmtree(_folder(row, output), ignore_errors=True)


def keep(row: Row, output: Path, made: Sequence[Path], project: Path, check: Check) -> Kept:
    """Keep the files in `made`, which starts with the wheel."""
    forget(row, output)
    folder = _folder(row, output)
    wheel, *_ = [build.deliver(path, folder) for path in made]
    # An unpacked source distribution is removed when the run ends.
    if project.is_relative_to(cache.WORK.folder()):
        project = shutil.copytree(project, folder / "project", symlinks=True)
    return Kept(wheel, project.absolute(), check)


def show(kept: Kept) -> None:
    report.next_step(f"The wheel that failed on {kept.check.cell.name} is kept as {kept.wheel}")
