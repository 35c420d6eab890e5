"""Changes to options that are already bound, such as those of an override."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from torchship.core import values
from torchship.core.errors import BadInputError
from torchship.core.options import Options, flattened

Changed = TypeVar("Changed", bound=Options)


def _with(options: Changed, path: Sequence[str], value: object) -> Changed:
    inner: Any = _with(getattr(options, path[0]), path[1:], value) if path[1:] else value
    return replace(options, **{path[0]: inner})


def applied(options: Changed, written: Mapping[str, Any], base: Path) -> Changed:
    """`options` with the changes made.

    `written` has values by their options' names. Names that `options` lacks are passed over.

    Variables join those that are there, and any other value replaces the earlier one. Relative
    paths start at `base`.
    """
    for each in flattened(type(options)):
        if each.name in written and each.traits.config != "none":
            try:
                value = values.convert(
                    written[each.name], each.type, how=each.traits.split, base=base
                )
            except BadInputError as error:
                raise BadInputError(f"{each.name}: {error.message}", fix=error.fix) from error
            if values.is_mapping(each.type):
                value = {**each.value_in(options), **value}
            options = _with(options, each.path, value)
    return options
