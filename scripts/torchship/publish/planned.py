"""Pairs wheels with the rows that were planned, so that a release is never partial."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterable, Sequence
from dataclasses import replace

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from torchship.matrix import document
from torchship.model.cell import Cell
from torchship.model.row import Row
from torchship.publish.package import Package


def read_rows(given: str) -> list[Row]:
    return [Row.from_json(each) for each in document.read(given).rows]


def _differing(pairs: Iterable[tuple[str, object, object]]) -> list[str]:
    return [
        f"{what} {ours} where the plan has {theirs}"
        for what, ours, theirs in pairs
        if ours != theirs
    ]


def _cell_differences(built: Cell, planned: Cell, *, pure: bool) -> list[str]:
    """How the built cell differs from the planned one.

    A record may know more than the plan did: Python's patch, or the compiler's version.
    """
    pairs: list[tuple[str, object, object]] = [
        ("Python", replace(built.python, patch=""), replace(planned.python, patch="")),
        ("torch", built.torch.public_version, planned.torch.public_version),
        ("the variant", built.variant, planned.variant),
        ("the platform", built.platform, planned.platform),
    ]
    ours, theirs = (f"{cell.compiler}.".replace("-", ".") for cell in (built, planned))
    if not (pure or ours.startswith(theirs) or theirs.startswith(ours)):
        pairs.append(("the compiler", built.compiler, planned.compiler))
    return _differing(pairs)


def _name_differences(package: Package, row: Row) -> list[str]:
    name = canonicalize_name(row.distribution_name or row.project_name or package.project)
    public = Version(package.version.public)
    try:
        version: Version | str = Version(row.version) if row.version else public
    except InvalidVersion:
        version = row.version
    pairs = [("the name", package.project, name), ("the version", public, version)]
    if package.wheel and row.local_label:
        pairs.append(("the label", package.version.local or "(none)", row.local_label.lower()))
    return _differing(pairs)


def differences(package: Package, row: Row, rows: Sequence[Row]) -> list[str]:
    """Why the file is not this row's: by the artifact's folder in its path, else by the build
    record, else by the file name.

    A source distribution is of every row of its version, whichever artifact it came in.
    """
    found, wheel, folders = _name_differences(package, row), package.wheel, package.path.parts
    if wheel is None or row.artifact_name in folders:
        return found
    if other := next((each for each in rows if each.artifact_name in folders), None):
        return found + _differing([("the artifact", other.artifact_name, row.artifact_name)])
    if wheel.record:
        return found + _cell_differences(wheel.record.cell, row.cell, pure=wheel.file_name.is_pure)
    if found or wheel.file_name.is_pure or fnmatch.fnmatch(wheel.path.name, row.wheel_name):
        return found
    return _differing([("the file name", wheel.path.name, row.wheel_name)])


def rows_of(package: Package, rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if not differences(package, row, rows)]


def nearest(packages: Iterable[Package], among: Sequence[Row], rows: Sequence[Row]) -> str:
    """A sentence on what differs in the file and the row that are most alike, or ''."""
    pairs = [(each, differences(each, row, rows)) for each in packages for row in among]
    if not pairs:
        return ""
    package, found = min(pairs, key=lambda pair: len(pair[1]))
    return f" {package.filename} has {', and '.join(found)}."
