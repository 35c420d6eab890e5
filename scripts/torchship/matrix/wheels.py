"""Turns cells into rows: which cells share a wheel, what it is called, and which is published."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from packaging.utils import canonicalize_name
from packaging.version import Version

from torchship.core.errors import BadInputError
from torchship.matrix.commands import LabelStyle, MatrixOptions
from torchship.matrix.identity import Identity
from torchship.matrix.overrides import Overrides
from torchship.model.cell import Cell
from torchship.model.row import Claim, Row


def _claim(options: MatrixOptions, cell: Cell) -> tuple[Claim, ...]:
    if "pure" in options.build_once:
        return ("pure",)
    # Free-threaded Python cannot load an abi3 module.
    return tuple(
        claim
        for claim in dict.fromkeys(options.build_once)
        if not (claim == "abi3" and cell.python.free_threaded)
    )


def _label(style: LabelStyle | None, options: MatrixOptions, cell: Cell) -> str:
    claims = set(options.build_once)
    if style is None:
        named = (options.axes.variant or options.axes.live_variants) and "any-variant" not in claims
        style = "variant" if named else "none"
    if style == "torch" and not claims & {"pure", "stable-abi"}:
        return f"{cell.variant}.torch{cell.torch.minor}"
    return "" if style == "none" else str(cell.variant)


def row_of(
    cell: Cell, options: MatrixOptions, overrides: Overrides, identity: Identity, *, nightly: bool
) -> Row:
    """The row that builds and tests this cell alone."""
    settings = overrides.settings(cell)
    return Row(
        cell=cell,
        project_name=identity.name,
        distribution_name=settings.name(cell, nightly=nightly),
        version=identity.version,
        local_label=_label(settings.local_label, options, cell),
        environment=settings.environment,
        claim=_claim(options, cell),
        publish=settings.publish is not False,
        runner=settings.build_runner(cell),
        checks=(settings.check(cell),),
    )


def _axes(row: Row) -> dict[str, object]:
    """What makes this row's wheel differ from another's, given its claim."""
    cell = row.cell
    if "pure" in row.claim:
        return {"environment": tuple(sorted(row.environment.items()))}
    return {
        "python-version": "abi3" if "abi3" in row.claim else cell.python,
        "torch-version": "stable-abi" in row.claim or cell.torch.public_version,
        "variant": "any-variant" in row.claim or cell.variant,
        "compiler": cell.compiler,
        "platform": cell.platform,
        "environment": tuple(sorted(row.environment.items())),
    }


def _file(row: Row) -> tuple[str, ...]:
    name = canonicalize_name(row.distribution_name or row.project_name)
    return name, row.wheel_name.partition("-")[2]


def merge(rows: Sequence[Row]) -> list[Row]:
    """Build each shared wheel on its oldest torch and Python, and test it on all its cells."""
    groups: dict[object, list[Row]] = defaultdict(list)
    for row in rows:
        groups[_file(row), tuple(_axes(row).values())].append(row)
    merged = []
    for group in groups.values():
        first = min(
            group, key=lambda row: (Version(row.cell.torch.public_version), row.cell.python)
        )
        checks = [row.checks[0] for row in group if row.cell.compiler == first.cell.compiler]
        merged.append(replace(first, checks=tuple(checks)))
    return merged


_REMEDIES = {
    "variant": 'Set local-label = "variant", put {variant} in distribution-name',
    "torch-version": 'Set local-label = "torch" (for different minors)',
    "python-version": "List each Python minor once",
    "environment": "Give the cells one environment, or different names",
}


def mark_for_publishing(rows: Sequence[Row]) -> list[Row]:
    """Of rows that differ only by compiler the first is published. Other clashes are refused."""
    owners: dict[tuple[str, ...], Row] = {}
    marked = []
    for row in rows:
        owner = owners.setdefault(_file(row), row) if row.publish else row
        ours, theirs = _axes(row), _axes(owner)
        differing = [key for key in _REMEDIES if ours.get(key) != theirs.get(key)]
        if "compiler" in ours and ours["compiler"] != theirs["compiler"]:
            differing = [key for key in differing if key != "environment"]
        if differing:
            raise BadInputError(
                f"{owner.name} and {row.name} would both be {row.wheel_name}.",
                fix=f"{_REMEDIES[differing[0]]}, or set publish = false for one in overrides.",
            )
        marked.append(replace(row, publish=row.publish and owner is row))
    return marked
