"""Has a package import the chooser before any of its own code runs."""

from __future__ import annotations

import io
import itertools
import tokenize
from collections.abc import Iterator, Sequence

_LAYOUT = (tokenize.COMMENT, tokenize.NL, tokenize.INDENT, tokenize.DEDENT)
_COMPOUND = ("@", "async", "class", "def", "for", "if", "match", "try", "while", "with")
Statement = list[tokenize.TokenInfo]


def _statements(lines: Sequence[str]) -> Iterator[Statement]:
    """Read lazily and not parsed, since the wheel's Python may be newer than this one."""
    tokens = tokenize.generate_tokens(io.StringIO("".join(lines), newline=None).readline)
    words = (each for each in tokens if each.type not in _LAYOUT)

    def is_end(token: tokenize.TokenInfo) -> bool:
        return token.type in (tokenize.NEWLINE, tokenize.ENDMARKER) or token.string == ";"

    return (list(group) for ends, group in itertools.groupby(words, is_end) if not ends)


def _must_come_first(statement: Statement) -> bool:
    is_text = all(e.type == tokenize.STRING or e.string in ("(", ")") for e in statement)
    return is_text or [each.string for each in statement[:2]] == ["from", "__future__"]


def with_import(source: bytes, module: str) -> bytes:
    """The source with the import added. Its lines keep their numbers where Python allows."""
    encoding, _ = tokenize.detect_encoding(iter(source.splitlines(keepends=True)).__next__)
    lines = list(io.StringIO(source.decode(encoding), newline=""))
    call = f'__import__("{module}")'
    (row, column), text = (0, 0), ""
    for statement in _statements(lines):
        if _must_come_first(statement):
            (row, column), text = statement[-1].end, f"; {call}"
            continue
        if not text:
            row, column = statement[0].start
            text = call + ("\n" if statement[0].string in _COMPOUND else "; ")
        break
    if text:
        lines[row - 1] = lines[row - 1][:column] + text + lines[row - 1][column:]
    else:
        lines.append("\n" * bool(lines) + f"{call}\n")
    return "".join(lines).encode(encoding)
