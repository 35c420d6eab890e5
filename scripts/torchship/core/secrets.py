"""Finds the secrets of a run in its options, and refuses those that would travel unencrypted."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping

from torchship.core.options import Options, flattened
from torchship.core.url import require_safe_transport

_ADDRESS = r"[A-Za-z][\w+.-]{0,20}://[^\s\"']+"
# A value that is an address, or a requirement on one. What a user's command connects to is theirs.
_NAMED_ADDRESS = re.compile(rf"(?:[\w.,\[\] -]+@\s*|--?[a-z-]+[ =]\s*)?({_ADDRESS})")
# Those of the places that packages come from.
_INDEX_VARIABLE = re.compile(
    r"(PIP|UV)_(INDEX|INDEX_URL|EXTRA_INDEX_URL|DEFAULT_INDEX|FIND_LINKS)|TORCHSHIP_CONDA_MIRROR"
)


def _texts(value: object, name: str) -> Iterator[tuple[str, str]]:
    """Each piece of text in an option's value, with the key that it stands under."""
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _texts(item, str(key))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item, name)


def _require_safe_index(name: str, value: str) -> None:
    if _INDEX_VARIABLE.fullmatch(name):
        for address in re.findall(_ADDRESS, value.replace(",http", " http")):
            require_safe_transport(address, name)


def require_safe_addresses(options: Options, *, installs: bool) -> None:
    """Before any connection. A command that `installs` packages also uses pip's indexes."""
    for each in flattened(type(options)):
        if each.traits.secret:
            continue
        for name, text in _texts(each.value_in(options), each.name):
            _require_safe_index(name, text)
            # A variable of the user's own, in capitals, is for the user's own code.
            if not name.isupper() and (found := _NAMED_ADDRESS.match(text)):
                require_safe_transport(found[1], name)
    if installs:
        for name, value in os.environ.items():
            _require_safe_index(name, value)
