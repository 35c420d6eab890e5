"""Turns what a user typed, in a flag, an input or a config file, into a typed value."""

from __future__ import annotations

import enum
import math
import os
import re
import types
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from torchship.core import documents
from torchship.core.errors import BadInputError, nearest

# A list of tables in a config file; JSON or YAML text in a flag or an input.
Tables = tuple[Mapping[str, Any], ...]

TRUE_WORDS = frozenset({"true", "yes", "on", "1", "enable", "enabled"})
FALSE_WORDS = frozenset({"false", "no", "off", "0", "disable", "disabled"})


class Word(str):
    """An argument for another program. It keeps its spaces, and may be empty."""


class Split(enum.Enum):
    """What separates the items of a list given as text, besides line ends."""

    WORDS = r"[,\s]+"
    COMMAS = r","
    LINES = r"\n"
    # '2.12, 2.13' is two versions, and '>=2.12,<2.14' is one range.
    VERSIONS = r",\s*(?=\w|$)|(?<=[\w*])\s+(?=\w)"
    # 'numpy>=1,<2 scipy' is two requirements. Extras, markers and URLs stay whole.
    REQUIREMENTS = r"(?<=[\w*\]])(?:\s*,\s*|\s+)(?=[A-Za-z_]|$)(?![^\[]*\])"


def split(text: str, how: Split) -> list[str]:
    text = text.strip().lstrip("\ufeff")
    if re.fullmatch(r"\[\s*([\"\d].*)?\]", text, re.DOTALL):
        return [_text(item) for item in documents.parse_json(text, "the list", parse_float=str)]
    if how is not Split.LINES and text.startswith("[") and text.endswith("]"):
        return [_text(item) for item in documents.parse_yaml(text, "the list")]
    items: list[str] = []
    for line in re.split(r"[\r\n]+", text):
        if how is not Split.LINES:
            line = re.sub(r"\s#.*", "", line)
        line = line.strip()
        if not line.startswith("#"):
            whole = how is Split.REQUIREMENTS and re.search(r"[;@]", line)
            items += [line] if whole else re.split(how.value, line)
    return [item.strip() for item in items if item.strip()]


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str | int):
        raise BadInputError(f"{value!r} is not a single value.", fix="Give one piece of text.")
    if "\0" in str(value):
        raise BadInputError(f"{value!r} holds a NUL character.", fix="Remove it.")
    # The other surrogates stand for the bytes of a file name that is not UTF-8.
    if re.search(r"[\ud800-\udc7f\udd00-\udfff]", str(value)):
        raise BadInputError(f"{value!r} holds half of a character.", fix="Remove it.")
    return str(value)


def boolean(value: object) -> bool:
    word = _text(value).strip().lower()
    if word not in TRUE_WORDS | FALSE_WORDS:
        raise BadInputError(f"{value!r} is neither true nor false.", fix="Write true or false.")
    return word in TRUE_WORDS


def _number(value: object, kind: type[int] | type[float]) -> int | float:
    try:
        number = kind(_text(value).strip())
        if number >= 0 and math.isfinite(number):
            return number
    except (ValueError, OverflowError):
        pass
    wanted = "a whole number" if kind is int else "a number"
    raise BadInputError(f"{value!r} is not {wanted} of zero or more.", fix="Write one such as 4.")


def _mapping(value: object) -> dict[str, str]:
    if isinstance(value, str) and value.strip().startswith("{"):
        value = documents.parse_json(value, "the table", parse_float=str)
    if isinstance(value, Mapping):
        return {_text(key): _text(item) for key, item in value.items()}
    lines = value if isinstance(value, list) else split(_text(value), Split.LINES)
    return dict(_pair(_text(line)) for line in lines)


def _pair(line: str) -> tuple[str, str]:
    key, equals, item = line.partition("=")
    if not equals or not key.strip():
        raise BadInputError(f"{key!r} is not NAME=VALUE.", fix="Write one NAME=VALUE a line.")
    return key.strip(), item.strip()


def _tables(value: object) -> Tables:
    if isinstance(value, str):
        value = documents.parse_yaml(value, "the tables") or []
    items: list[Any] = value if isinstance(value, list) else [value]
    if not all(isinstance(item, Mapping) for item in items):
        raise BadInputError(f"{value!r} is not a list of tables.", fix="Give tables of keys.")
    return tuple(items)


def without_none(kind: Any) -> Any:
    if typing.get_origin(kind) in (types.UnionType, typing.Union):
        (kind,) = (each for each in typing.get_args(kind) if each is not type(None))
    return kind


def is_list(kind: Any) -> bool:
    return typing.get_origin(without_none(kind)) is tuple


def is_mapping(kind: Any) -> bool:
    return typing.get_origin(without_none(kind)) is Mapping


def convert(value: object, kind: Any, *, how: Split = Split.WORDS, base: Path = Path()) -> Any:
    """Read `value` as `kind`. Relative paths start at `base`.

    The kinds are str, Word, bool, int, float, Path, a Literal, a class with a `parse` method,
    `tuple[kind, ...]`, `Mapping[str, str]`, `Tables`, and any of them `| None`.
    """
    kind = without_none(kind)
    if kind == Tables:
        return _tables(value)
    if is_mapping(kind):
        return _mapping(value)
    if is_list(kind):
        items = value if isinstance(value, list) else split(_text(value), how)
        return tuple(convert(item, typing.get_args(kind)[0], base=base) for item in items)
    if kind is bool:
        return boolean(value)
    if kind in (int, float):
        return _number(value, kind)
    if kind is Word:
        return _text(value)
    text = _text(value).strip()
    if kind is Path:
        return base / os.path.expanduser(text)
    if typing.get_origin(kind) is Literal:
        choices = typing.get_args(kind)
        if text.lower() not in choices:
            raise BadInputError(f"{text!r} is not a known choice.", fix=nearest(text, choices))
        return text.lower()
    return text if kind is str else kind.parse(text)
