"""What filter-matrix is told to do, from its options and from a YAML file of rules."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torchship.core import documents, files, values
from torchship.core.errors import BadInputError, nearest
from torchship.matrix.commands import FilterOptions
from torchship.matrix.rules import Rule, known_key

_SECTIONS = ("include", "exclude", "set", "require", "prefer")
_EDIT_FORM = "Write FIELD=VALUE, or RULE => FIELD=VALUE."


@dataclass(frozen=True)
class Edit:
    """Fields to set in the rows that a rule matches. With no `rule`, it applies to every row."""

    rule: Rule | None
    fields: Mapping[str, Any]

    def apply(self, row: dict[str, Any]) -> None:
        for key, value in self.fields.items():
            # Text stays text, unless it replaces a number or a switch.
            if isinstance(value, str) and type(row.get(key)) in (bool, int):
                value = values.convert(value, type(row[key]))
            row[key] = value


@dataclass
class Instructions:
    include: list[Rule] = field(default_factory=list)
    exclude: list[Rule] = field(default_factory=list)
    require: list[Rule] = field(default_factory=list)
    prefer: list[Rule] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)


def _edit(written: object, keys: Collection[str] | None) -> Edit:
    if isinstance(written, Mapping):
        fields = {key: value for key, value in written.items() if key != "select"}
        selector = written.get("select")
    else:
        found = re.fullmatch(r"(?:([^=:]*:.*?)=>)?\s*([\w.-]+)\s*=(.*)", str(written), re.DOTALL)
        if not found:
            raise BadInputError(f"{written!r} sets no field.", fix=_EDIT_FORM)
        selector, value = found[1], found[3].strip()
        listed = value.startswith("[") and value.endswith("]")
        fields = {found[2]: values.split(value, values.Split.COMMAS) if listed else value}
    if not fields:
        raise BadInputError(f"{written!r} sets no field.", fix="Add FIELD: VALUE beside select.")
    rule = None if selector is None else Rule.parse(selector, keys)
    return Edit(rule, {known_key(key, keys or ()) or key: value for key, value in fields.items()})


def _sections(text: str, path: Path) -> dict[str, list[Any]]:
    document = documents.parse_yaml(text, path)
    if not isinstance(document, dict):
        raise BadInputError(
            "This file holds no rules.", fix=f"Give lists named {', '.join(_SECTIONS)}.", file=path
        )
    sections: dict[str, list[Any]] = {}
    for name, entries in document.items():
        if name.lower() not in _SECTIONS:
            raise BadInputError(
                f"Unknown key {name!r}.",
                fix=nearest(name, _SECTIONS),
                file=path,
                line=_line_of(name, text),
            )
        if isinstance(entries, str):
            entries = values.split(entries, values.Split.LINES)
        sections.setdefault(name.lower(), []).extend(
            entries if isinstance(entries, list) else [entries]
        )
    return sections


def _line_of(entry: object, text: str) -> int | None:
    needle = next(iter(entry), "") if isinstance(entry, Mapping) else entry
    position = text.find(str(needle))
    return text.count("\n", 0, position) + 1 if position >= 0 else None


def read(options: FilterOptions, row_keys: Collection[str] | None) -> Instructions:
    """The instructions of the file and the options.

    The file's entries come first. With `row_keys`, a rule on any other key is refused.
    """
    text = files.read_text(options.rules) if options.rules else ""
    from_file = _sections(text, options.rules) if options.rules else {}
    told = Instructions()
    keys = None if row_keys is None else set(row_keys)

    def add(section: str, written: object) -> None:
        if section != "set":
            getattr(told, section).append(Rule.parse(written, keys))
            return
        told.edits.append(_edit(written, keys))
        if keys is not None:
            keys.update(told.edits[-1].fields)

    for section in _SECTIONS:
        for written in from_file.get(section, ()):
            try:
                add(section, written)
            except BadInputError as error:
                error.file, error.line = options.rules, _line_of(written, text)
                raise
        for written in getattr(options, "set_" if section == "set" else section):
            add(section, written)
    return told
