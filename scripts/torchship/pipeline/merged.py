"""Takes the parts of a merged wheel to one wheel, which is tested on the cells of them all."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from torchship.builder.run import Run
from torchship.core import report
from torchship.pipeline import cell
from torchship.pipeline.cell import Progress
from torchship.provision import scratch
from torchship.wheel.merging import merge
from torchship.wheelfile.archive import read_info


def require_room(parts: Sequence[Progress], limit: float | None) -> None:
    """Refuse to build another part once those that are built are too large."""
    built = [each.part.wheel for each in parts if each.part]
    merge.require_small(built, parts[0].row.local_label, limit)


def finish(
    parts: Sequence[Progress],
    run: Run,
    output: Path,
    limit: float | None,
    for_cell: Callable[[Progress], AbstractContextManager[None]],
) -> None:
    """Merge, test and deliver, unless a part is missing. `for_cell` notes a cell's failure."""
    first, built = parts[0], [each.part for each in parts if each.part]
    if len(built) < len(parts):
        return
    with scratch() as folder:
        with for_cell(first), report.stage(f"Merge {report.counted(len(built), 'build')}"):
            infos = [read_info(each.wheel) for each in built]
            wheel = merge.merge(infos, folder, first.row.local_label, limit)
        if first.error:
            return
        for each in parts:
            with for_cell(each):
                cell.test(each, run, wheel)
        sdist = next((each.sdist for each in built if each.sdist), None)
        failed = [each for each in parts if each.tested.failure]
        # Only one cell can keep or deliver the one file.
        for each in failed or [first]:
            with for_cell(each):
                cell.deliver(each, replace(built[0], wheel=wheel, sdist=sdist), run, output)
    for each in parts:
        each.wheel = first.wheel
