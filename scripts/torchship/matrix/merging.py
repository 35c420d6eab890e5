"""Which rows' wheels become one, and the jobs that merge them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from torchship.builder.commands import BuildOptions
from torchship.core.errors import BadInputError
from torchship.matrix.commands import MatrixOptions
from torchship.model.row import PART_PREFIX, Row


def part_key(row: Row, merge: Sequence[str]) -> tuple[str, ...]:
    """What tells the row from the other parts of a merged wheel."""
    known = {"torch": row.cell.torch.minor, "cuda": row.cell.variant.major}
    return tuple(known[axis] for axis in sorted(set(merge)))


def _cell_name(row: Row, merge: Sequence[str]) -> str:
    """The name of the merged wheel's cell."""
    cell = row.cell
    for_all = {"abi3", "any-python"} & {*row.claim}
    variant = cell.variant.major if row.cuda_minors else cell.variant
    words = [f"py{'3' if for_all else cell.python}"]
    words += [] if "torch" in merge else [f"torch{cell.torch.minor}"]
    words += [] if "cuda" in merge else [str(variant)]
    return "-".join([*words, "merged", cell.platform.slug])


def _refuse_what_is_not_done(row: Row, options: MatrixOptions, build: BuildOptions) -> None:
    cell, apart = row.cell, "Build it in a run of its own, without merge."
    reason, fix = "", apart
    if "pure" in row.claim or ("cuda" in options.merge and "any-variant" in row.claim):
        reason, fix = "build-once says that one build serves them", "Set only one of the two."
    elif cell.platform.system != "linux":
        reason = "only wheels for Linux are merged"
    elif cell.variant.kind not in ("cpu", "cuda"):
        reason = "only builds for the CPU and CUDA are merged"
    elif row.settings.get("keep-files", build.keep_files):
        reason, fix = "the files of keep-files belong to one build", "Set only one of the two."
    if reason:
        raise BadInputError(f"{row.name} cannot be merged with others: {reason}.", fix=fix)


def _check_group(rows: Sequence[Row]) -> None:
    first = rows[0]
    if other := next((row for row in rows if row.wheel_name != first.wheel_name), None):
        raise BadInputError(
            f"{first.name} and {other.name} are to be merged, but their wheels are named "
            f"{first.wheel_name} and {other.wheel_name}.",
            fix="Take what is merged out of local-label and distribution-name.",
        )
    unreleased = (row for row in rows if row.cell.torch.channel == "nightly")
    if len({row.cell.torch.minor for row in rows}) > 1 and (row := next(unreleased, None)):
        raise BadInputError(
            f"{row.name} cannot be merged with others: no requirement admits just one nightly "
            "of torch and some releases.",
            fix="Name it in allow-failure, or build it in a run of its own.",
        )


def assign(rows: Sequence[Row], options: MatrixOptions, build: BuildOptions) -> list[Row]:
    """The rows, each with the merged wheel that it is a part of.

    Trials, and what only another compiler builds, stay wheels of their own.
    """
    if not options.merge:
        return list(rows)
    has_release = any(row.cell.word != "nightly" for row in rows)
    groups: dict[str, dict[object, Row]] = defaultdict(dict)
    for row in rows:
        is_extra = row.may_fail or (has_release and row.cell.word == "nightly")
        if row.publish or (row.only_for and not is_extra):
            _refuse_what_is_not_done(row, options, build)
            parts = groups[row.artifact_for(_cell_name(row, options.merge))]
            parts.setdefault(part_key(row, options.merge), row)
    for parts in groups.values():
        _check_group(list(parts.values()))
    merged = {row.name: name for name, parts in groups.items() for row in parts.values()}
    return [replace(row, merged=merged.get(row.name, "")) for row in rows]


def jobs(rows: Sequence[Row], options: MatrixOptions) -> list[dict[str, Any]]:
    limit = "" if options.max_file_size is None else options.max_file_size
    return [
        {
            "name": name.removeprefix("wheel-"),
            "artifact_name": name,
            "parts": f"{PART_PREFIX}{name}--*",
            "local_label": row.local_label,
            "max_file_size": limit,
        }
        for name, row in {row.merged: row for row in rows if row.merged}.items()
    ]
