"""The JSON that torchship stores, read into dataclasses and checked against their types.

A class with a `FORMAT` is stored with that number, and a file of another format is refused.
"""

from __future__ import annotations

import functools
import json
import math
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, get_args, get_origin

from torchship.core import documents, files
from torchship.core.errors import BadInputError

if TYPE_CHECKING:
    import cattrs

Stored = TypeVar("Stored")


def _plain(value: object, kind: type) -> object:
    """`value`, if it is a `kind`.

    cattrs would turn any value into text or a switch. JSON's keys are always text, though.
    """
    if kind is int and isinstance(value, str) and value.isdecimal():
        return int(value)
    if kind is float and isinstance(value, int | float) and math.isfinite(value):
        return float(value)
    if kind is float or type(value) is not kind:
        raise TypeError(value)
    return value


def _is_collection(kind: Any) -> bool:
    return get_origin(kind) in (list, set, frozenset) or get_args(kind)[1:] == (...,)


def _collection(value: Any, kind: Any) -> Any:
    """A list as a `kind`. cattrs would take text for a list of its letters."""
    if not isinstance(value, list):
        raise TypeError(value)
    return get_origin(kind)(_converter().structure(item, get_args(kind)[0]) for item in value)


@functools.cache
def _converter() -> cattrs.Converter:
    """The converter to and from JSON's types.

    A class with `parse` is stored as its text, and one with `from_json` says how itself.
    """
    import cattrs

    converter = cattrs.Converter(unstruct_collection_overrides={tuple: list, frozenset: sorted})
    for plain in (str, int, float, bool):
        converter.register_structure_hook(plain, _plain)
    converter.register_structure_hook_func(_is_collection, _collection)
    spelt, own = (lambda kind: hasattr(kind, "parse")), (lambda kind: hasattr(kind, "from_json"))
    converter.register_structure_hook_func(spelt, lambda text, kind: kind.parse(_plain(text, str)))
    converter.register_unstructure_hook_func(spelt, str)
    converter.register_structure_hook_func(own, lambda data, kind: kind.from_json(data))
    converter.register_unstructure_hook_func(own, lambda value: value.to_json())
    return converter


def load(
    kind: type[Stored], data: Any, refusal: str, fix: str, file: Path | str | None = None
) -> Stored:
    """`data` as a `kind`. `refusal` is the sentence for data that is not a `kind`."""
    import cattrs

    wanted = getattr(kind, "FORMAT", None)
    found = data.get("format") if wanted and isinstance(data, dict) else None
    if wanted and type(found) is int and found > wanted:
        message = f"{refusal} It has format {found}, and this torchship reads {wanted}."
        raise BadInputError(message, fix="Use a newer torchship.", file=file)
    if found != wanted:
        raise BadInputError(refusal, fix=fix, file=file)
    try:
        return _converter().structure(data, kind)
    except (
        cattrs.BaseValidationError,
        TypeError,
        ValueError,
        AttributeError,
        BadInputError,
    ) as error:
        faults = cattrs.transform_error(error, format_exception=_fault)
        raise BadInputError(refusal, details=faults[:3], fix=fix, file=file) from error


def _fault(error: BaseException, _: type | None) -> str:
    if isinstance(error, BadInputError):
        return error.message
    if isinstance(error, ValueError):
        return str(error)[:200]
    return "missing" if isinstance(error, KeyError) else "the wrong type"


def read(
    kind: type[Stored], path: Path, refusal: str, fix: str, *, limit: int = files.TEXT_LIMIT
) -> Stored:
    data = documents.parse_json(files.read_text(path, limit=limit), path)
    return load(kind, data, refusal, fix, path)


def recall(kind: type[Stored], path: Path) -> Stored | None:
    """Read a file that can be made again. A missing or damaged one gives None."""
    with suppress(BadInputError):
        return read(kind, path, "", "", limit=256 << 20)
    return None


def dump(value: object) -> Any:
    data = _converter().unstructure(value)
    return {"format": number, **data} if (number := getattr(value, "FORMAT", None)) else data


def write(path: Path, value: object, *, indent: int | None = None) -> None:
    files.write_text(path, json.dumps(dump(value), indent=indent) + "\n")
