"""What each command does about secrets before it starts."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from torchship.core import likely_secrets, redaction
from torchship.core.errors import BadInputError
from torchship.core.options import Options, flattened
from torchship.core.url import ADDRESS, Url, require_safe_transport

# A value that is an address, or a requirement on one. What a user's command connects to is theirs.
_NAMED_ADDRESS = re.compile(rf"(?:[\w.,\[\] -]+@\s*|--?[a-z-]+[ =]\s*)?({ADDRESS.pattern})")
# Those of the places that packages come from.
_INDEX_VARIABLE = re.compile(
    r"(PIP|UV)_(INDEX|INDEX_URL|EXTRA_INDEX_URL|DEFAULT_INDEX|FIND_LINKS)|TORCHSHIP_CONDA_MIRROR"
)
_OWN_SECRET = re.compile(r"TORCHSHIP_(\w+_)?(TOKEN|KEY|SECRET|SECRET_VARIABLES|PASSWORD)")
# No program has a use for these addresses, and more than a password in them may be private.
_OWN_ADDRESSES = ("TORCHSHIP_COMPILER_CACHE_URL", "TORCHSHIP_MISSING_FROM")
# By the variable's name and what it holds now.
_withheld: dict[tuple[str, str], str] = {}


def texts(value: object, name: str) -> Iterator[tuple[str, str]]:
    """Each piece of text in an option's value, with the key that it stands under."""
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from texts(item, str(key))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from texts(item, name)


def require_safe_indexes(variables: Mapping[str, str]) -> None:
    for name in filter(_INDEX_VARIABLE.fullmatch, variables):
        for address in ADDRESS.findall(variables[name].replace(",http", " http")):
            require_safe_transport(address, name)


def _settings(options: Options) -> Iterator[tuple[str, str]]:
    for each in flattened(type(options)):
        if not each.traits.secret:
            yield from texts(each.value_in(options), each.name)


def mask(options: Options) -> None:
    """Hide the secrets of the settings and of the caller's variables from logs and reports."""
    likely_secrets.mask_in_variables(os.environ)
    for key, text in _settings(options):
        likely_secrets.mask_in_setting(key, text)


def require_safe_addresses(options: Options, *, installs: bool) -> None:
    """Refuse, before any connection, an address that would send a secret unencrypted.

    A command that `installs` packages also uses pip's indexes.
    """
    for key, text in _settings(options):
        require_safe_indexes({key: text})
        # A variable of the user's own, in capitals, is for the user's own code.
        if not key.isupper() and (found := _NAMED_ADDRESS.match(text)):
            require_safe_transport(found[1], key)
    if installs:
        require_safe_indexes(os.environ)


def _public(address: str) -> str:
    """The address without its secrets.

    It is '' for one so malformed that its password cannot be told from the rest.
    """
    with suppress(BadInputError):
        url = Url.split(address.strip())
        if "@" not in (public := redaction.without_tokens(str(url))):
            return public
    return ""


def withhold() -> None:
    """Take torchship's own secrets out of the environment, which the library's code inherits."""
    for name, value in list(os.environ.items()):
        if _OWN_SECRET.fullmatch(name):
            redaction.keep_secret(os.environ.pop(name).strip())
        elif name in _OWN_ADDRESSES:
            del os.environ[name]
        elif name.startswith("TORCHSHIP_") and ADDRESS.match(value.strip()):
            # A script, or a torchship that it starts, still learns which mirror to use.
            os.environ[name] = public = _public(value)
            _withheld.setdefault((name, public), value)


def address_in(variable: str) -> str:
    """A variable's address as the user set it, with the credentials that `withhold` took out."""
    public = os.environ.get(variable, "")
    return _withheld.get((variable, public), public)
