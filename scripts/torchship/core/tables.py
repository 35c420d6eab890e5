"""Lays a table out for a width, and never breaks a word: names and hashes get copied."""

from __future__ import annotations

import itertools
import textwrap
from collections.abc import Sequence

from rich.cells import cell_len

_GAP = "   "
_NARROWEST_PROSE = 30
_MOST_BLOCKS = 3
_INDENT = "  "
Rows = Sequence[Sequence[str]]


def _wrapped(text: str, width: int) -> list[str]:
    wrapper = textwrap.TextWrapper(max(1, width), break_long_words=False, break_on_hyphens=False)
    return [part for line in text.splitlines() for part in wrapper.wrap(line) or [""]] or [""]


def _widest(lines: Sequence[str]) -> int:
    return max(map(cell_len, lines), default=0)


def _side_by_side(cells: Sequence[str], widths: Sequence[int]) -> list[str]:
    columns = [_wrapped(cell, width) for cell, width in zip(cells, widths, strict=True)]
    lines = []
    for number in range(max(map(len, columns))):
        parts = (column[number] if number < len(column) else "" for column in columns)
        padded = (p.ljust(w - cell_len(p) + len(p)) for p, w in zip(parts, widths, strict=True))
        lines.append(_GAP.join(padded).rstrip())
    return lines


def _blocks(columns: Sequence[str], rows: Rows, width: int) -> list[str]:
    labels = _widest(columns)
    room, lines = width - labels - len(_GAP), []
    for row in rows:
        for label, value in zip(columns, row, strict=True):
            if (longest := _widest(value.split())) <= room:
                lines += _side_by_side((label, value), (labels, room))
            else:
                indent = "  " if longest + 2 <= width else ""
                lines += [label, *(indent + each for each in _wrapped(value, width - len(indent)))]
        lines.append("")
    return lines[:-1]


def _folded(columns: Sequence[str], rows: Rows, widths: Sequence[int], width: int) -> list[str]:
    """A grid whose rows go on in indented lines, each with as many columns as fit."""
    widths = [min(each, width - len(_INDENT)) for each in widths]
    starts, used = [0], 0
    for number, each in enumerate(widths):
        if number and used + each > width:
            starts, used = [*starts, number], len(_INDENT)
        used += each + len(_GAP)

    def lines(row: Sequence[str]) -> list[str]:
        return [
            _INDENT * bool(start) + line
            for start, end in itertools.pairwise([*starts, len(columns)])
            for line in _side_by_side(row[start:end], widths[start:end])
            if line
        ]

    body = [line for row in rows for line in lines(row)]
    return [*lines(columns), "─" * min(width, _widest(body)), *body]


def laid_out(columns: Sequence[str], rows: Rows, width: int) -> list[str]:
    """A grid, whose last column may wrap. If that does not fit, a block for each row.

    Many blocks would fill the screen, so many rows are folded.
    """
    by_column = ["\n".join(each) for each in zip(columns, *rows, strict=True)]
    *widths, last = (_widest(text.splitlines()) for text in by_column)
    room = width - sum(widths) - len(_GAP) * len(widths)
    if rows and room < min(last, max(_NARROWEST_PROSE, _widest(by_column[-1].split()))):
        if len(rows) > _MOST_BLOCKS:
            return _folded(columns, rows, [*widths, last], width)
        return _blocks(columns, rows, width)
    widths.append(min(last, room) if rows else last)
    rule = "─" * min(width, sum(widths) + len(_GAP) * (len(widths) - 1))
    body = [line for row in rows for line in _side_by_side(row, widths)]
    return [*_side_by_side(columns, widths), rule, *body]
