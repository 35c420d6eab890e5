"""The table of torch versions that a package's description gives in place of a requirement."""

from __future__ import annotations

import re
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

_NUMBER = r"[0-9]{1,9}(?:\.[0-9]{1,9}){1,2}"


@dataclass(frozen=True)
class TableRow:
    """One row of the table.

    `release` works with the torches that start with `torch`, and later ones if `open_ended`.
    """

    release: tuple[int, ...]
    torch: str
    open_ended: bool


def parse(description: str, project: str) -> list[TableRow]:
    """The rows of each Markdown table that has a column for `project` and one for torch."""
    entries = []
    columns: tuple[int, int] | None = None
    for line in description.splitlines():
        cells = [cell.strip("` \t") for cell in line.split("|")]
        names = [str(canonicalize_name(cell)) for cell in cells]
        if project in names and "torch" in names:
            columns = names.index(project), names.index("torch")
        elif columns is None or len(cells) <= max(columns):
            columns = None
        elif re.fullmatch(_NUMBER, own := cells[columns[0]]) and (
            torch := re.fullmatch(rf"(>=)? ?({_NUMBER})", cells[columns[1]])
        ):
            entries.append(TableRow(Version(own).release, torch[2], bool(torch[1])))
    return entries


def torches_for(entries: list[TableRow], version: Version) -> SpecifierSet | None:
    """The torches that a version works with.

    None for a version older than the table. One that it omits needs no older torch.
    """
    release = (*version.release, 0, 0)
    earlier = [each for each in entries if each.release <= release]
    if not earlier:
        return None
    entry = max(earlier, key=lambda each: each.release)
    listed = release[: len(entry.release)] == entry.release
    exact = listed and not entry.open_ended
    return SpecifierSet(f"=={entry.torch}.*" if exact else f">={entry.torch}")
