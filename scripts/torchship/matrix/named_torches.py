"""The entries of torch-version that should have given a wheel to publish, and gave no cell."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from packaging.specifiers import SpecifierSet

from torchship.matrix.cells import CellFinder, Search
from torchship.matrix.commands import MatrixOptions
from torchship.matrix.dropped import Dropped
from torchship.matrix.identity import Identity
from torchship.matrix.overrides import Overrides
from torchship.matrix.torches import TorchEntry, own_variant
from torchship.matrix.wheels import row_of
from torchship.model.axes import Axes
from torchship.model.cell import Cell, Python, Torch
from torchship.model.row import Row

# It stands for a newest torch whose number is not known.
_NEWEST = "999.0"


def _versions(entry: TorchEntry, search: Search) -> set[str]:
    """What was found, or else the version that the entry spells."""
    bounds = (each for each in SpecifierSet(entry.spec.clauses) if each.operator[0] in "=~>")
    spelt = {each.version.removesuffix(".*") for each in bounds}
    return {cell.torch.public_version for cell in search.cells} or spelt or {_NEWEST}


def _imagined(
    entry: TorchEntry, search: Search, axes: Axes, planned: Sequence[Cell]
) -> Iterator[Cell]:
    """The cells that the entry might have given, for the rules to judge."""
    own = own_variant(axes, entry.spec)
    variants = {own} if own else {*axes.variant, *(cell.variant for cell in planned)}
    # `variant` may narrow the list to the entries of that variant.
    variants &= {entry.spec.variant} if entry.spec.variant else variants
    newest = max(cell.python.minor for cell in planned)
    pythons = axes.python_version or [Python(minor) for minor in range(8, newest + 4)]
    places = {(cell.compiler, cell.platform) for cell in planned}
    places |= {(each.on(platform), platform) for each in axes.compiler for _, platform in places}
    channel = entry.channel or entry.spec.channel or "release"
    for version, variant, python, (compiler, platform) in itertools.product(
        _versions(entry, search), variants, pythons, places
    ):
        if platform.has(variant):
            torch = Torch(f"{version}+{variant}", variant, channel)
            yield Cell(python, torch, compiler, platform, entry.word)


def unserved(
    finder: CellFinder, options: MatrixOptions, overrides: Overrides, rows: Sequence[Row]
) -> dict[str, list[Dropped]]:
    """Each such entry, with the reasons."""

    def is_published(cell: Cell) -> bool:
        return row_of(cell, options, overrides, Identity("", ""), nightly=False).publish

    planned = [cell for row in rows for cell in (row.cell, *row.test_cells)]
    served = {cell.name for cell in planned}
    found = {}
    for entry, search in finder.searches.items():
        names = {cell.name for cell in search.cells}
        if names & served or not any(
            finder.wants(cell) and is_published(cell)
            for cell in _imagined(entry, search, options.axes, planned)
        ):
            continue
        written = str(entry.spec)
        later = [each for each in finder.dropped if each.name in names]
        none = Dropped(f"torch {written}", "It has no wheel for a Python that is built.")
        found[written] = [*search.dropped, *later] or [none]
    return found
