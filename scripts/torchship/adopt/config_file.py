"""Adds settings to a project's TOML, leaving every other byte as it was."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from torchship.core import documents
from torchship.core.errors import BadInputError, RefusedError
from torchship.project.facts import lookup

_BARE_LINE_FEED = re.compile(r"(?<!\r)\n")
_LONG_LIST = 80
_OWN_HEADER = r"""[ \t]*\[+[ \t"']*tool[ \t"']*(?:\]|\.[ \t"']*torchship\b)"""
# Tables that may hold the settings, with the header of the next other table.
_OWN_TABLES = re.compile(rf"(?m)^{_OWN_HEADER}.*\n?(?:(?:{_OWN_HEADER}|(?![ \t]*\[)).*\n)*+.*\n?")
_NOTE = "# `torchship wheels --dry-run` shows the cells that follow from these settings.\n"


def _table_path(path: Path, document: Mapping[str, Any]) -> tuple[str, ...]:
    nested = path.name == "pyproject.toml" or lookup(document, "tool", "torchship") is not None
    return ("tool", "torchship") if nested else ()


def _inline(value: Any) -> Any:
    """`value` with inline tables, since a full table would take in keys added below it."""
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _inline(each) for key, each in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array.multiline(len(array.as_string()) > _LONG_LIST)
    return value


def _appended(text: str, keys: tuple[str, ...], settings: Mapping[str, Any]) -> str:
    gap = "\n" * max(0, 2 - text[len(text.rstrip()) :].count("\n")) if text else ""
    header = f"[{'.'.join(keys)}]\n" if keys else ""
    lines = {key: _inline(value) for key, value in settings.items()}
    return text + gap + header + _NOTE + tomlkit.dumps(lines)


def _above_comments(before: str, after: str) -> str:
    """`after`, with its new keys moved above the comment that heads the next table.

    tomlkit adds keys at a table's very end, below that comment.
    """
    old, new = (re.findall(r".*\n|.+", text) for text in (before, after))
    start = next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), len(old))
    end = start + len(new) - len(old)
    if new[end:] != old[start:] or not "".join(old[start:]).lstrip().startswith("["):
        return after
    top = start
    while top and re.fullmatch(r"\s*(#(?!.*(\"{3}|'{3})).*\s*)?", old[top - 1]):
        top -= 1
    # A comment that a blank line parts from the next table stays with the keys above it.
    place = next((n for n in range(top, start + 1) if not old[n].strip()), top)
    added = new[start:end]
    if place < start and not old[place].strip():
        added = [line for line in added if line.strip()]
    return "".join([*old[:place], *added, *old[place:]])


def _edited(text: str, keys: tuple[str, ...], settings: Mapping[str, Any]) -> str:
    table: Any = tomlkit.parse(text)
    document = table
    for key in keys:
        table = table.setdefault(key, {})
    for key in settings.keys() & table.keys():
        table[key] = _inline(settings[key])
    replaced = tomlkit.dumps(document)
    for key, value in settings.items():
        if key not in table:
            table[key] = _inline(value)
    return _above_comments(replaced, tomlkit.dumps(document))


def _spans(text: str, keys: tuple[str, ...]) -> Iterator[tuple[int, int]]:
    """The parts of the text to try an edit in. The whole comes last, as tomlkit is slow."""
    if keys:
        yield from (found.span() for found in _OWN_TABLES.finditer(text) if keys[-1] in found[0])
    yield 0, len(text)


def _nested(document: Any, keys: tuple[str, ...], settings: Mapping[str, Any]) -> dict[str, Any]:
    table = document if isinstance(document, dict) else {}
    if not keys:
        return {**table, **settings}
    return {**table, keys[0]: _nested(table.get(keys[0]), keys[1:], settings)}


def with_settings(text: str, path: Path, settings: Mapping[str, Any]) -> str:
    """`text` with these keys of torchship's table set."""
    before = documents.parse_toml(text, path)
    keys = _table_path(path, before)
    new = not text or lookup(before, *keys) is None
    if not (new or settings):
        return text
    # Inline and dotted tables limit where a key may go, so each attempt is read back.
    attempts = [(_edited, span) for span in _spans(text, keys)]
    for write, (start, end) in [(_appended, (0, len(text))), *attempts] if new else attempts:
        with suppress(TOMLKitError, BadInputError, AttributeError, TypeError, ValueError):
            result = text[:start] + write(text[start:end], keys, settings) + text[end:]
            if "\r\n" in text and not _BARE_LINE_FEED.search(text):
                result = _BARE_LINE_FEED.sub("\r\n", result)
            if documents.parse_toml(result, path) == _nested(before, keys, settings):
                return result
    raise RefusedError(
        "The settings cannot be added without changing what else this file means.",
        details=tomlkit.dumps(settings).splitlines(),
        fix="Add them to [tool.torchship] yourself.",
        file=path,
    )
