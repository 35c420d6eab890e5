"""Tells which of the user's variables hold secrets, by their names and values.

These are guesses, so they mask logs and reports, and never refuse anything.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from urllib.parse import unquote

from torchship.core import redaction
from torchship.core.errors import BadInputError
from torchship.core.url import ADDRESS, Url

_SECRET_NAME = re.compile(
    r"(TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|(API|ACCESS|PRIVATE|SSH)_?KEY)"
    r"(?![A-Z])"
)
# A cache and a table have a key too, so under these names the value decides.
_DOUBTFUL_NAME = re.compile(r"(.*_)?(KEY|AUTH|AUTHORIZATION|PAT|PASS|PW|PWD|JWT|COOKIE|CREDS)")
_ORDINARY_NAME = re.compile(
    r"(GITHUB|RUNNER|TORCHSHIP|CONDA)_.*|CC|CXX|HOST|USER|.*(FLAGS|PATH|HOME|PREFIX|VERSION)"
)
_ABOUT_A_SECRET = re.compile(r".*_(FILE|PATH|DIR|NAME|TYPE|URL|URI|VARIABLE|PROVIDER|HELPER)")
_KNOWN_TOKEN = re.compile(r"(gh[opsur]_|github_pat_|glpat-|hf_|pypi-|sk-|xox[a-z]-)[\w-]{20,}")
# A flag, a version or a list of them, or the start of a path.
_ORDINARY_WORD = re.compile(
    r"-.*|v?\d+(\.\d+)+([a-z.+;,_-].*)?|((~|\.\.?|[A-Z]:)[/\\]|/[A-Z]?[a-z_.-]+([/:]|$)).*"
)
_CHANGE_OF_KIND = re.compile(r"(?=[A-Za-z]\d|\d[A-Za-z]|[a-z][A-Z])")
_SHORTEST_BY_NAME = 6
_SHORTEST_RANDOM = 8
_SHORTEST_OF_ANY_KIND = 16


def _could_be_one(word: str) -> bool:
    if "://" in word or _ORDINARY_WORD.fullmatch(word) or os.path.exists(word):
        return False
    is_random = len(word) >= _SHORTEST_RANDOM and len(_CHANGE_OF_KIND.findall(word)) >= 4
    return is_random or len(word) >= _SHORTEST_OF_ANY_KIND


def _in_addresses(text: str) -> Iterator[str]:
    for address in ADDRESS.findall(text) if "://" in text else ():
        found = redaction.in_address(address, suspected=True)
        with suppress(BadInputError):
            found.append(Url.split(address).password)
        yield from (
            each for each in (*found, *map(unquote, found)) if len(each) >= _SHORTEST_BY_NAME
        )


def _in_variable(name: str, value: str, *, expanded: bool = False) -> Iterator[str]:
    name, value = name.upper(), value.strip()
    yield from _in_addresses(value)
    by_name = _SECRET_NAME.search(name) and not _ABOUT_A_SECRET.fullmatch(name)
    if by_name and len(value) >= _SHORTEST_BY_NAME and not os.path.exists(value):
        yield value
    if _KNOWN_TOKEN.fullmatch(value):
        yield value
    elif (
        by_name
        or _DOUBTFUL_NAME.fullmatch(name)
        or (expanded and not _ORDINARY_NAME.fullmatch(name))
    ):
        yield from filter(_could_be_one, value.split())


def _mask(found: Iterator[str]) -> None:
    for secret in found:
        redaction.keep_secret(secret, suspected=True)


def mask_in_variables(variables: Mapping[str, str]) -> None:
    for name, value in variables.items():
        _mask(_in_variable(name, value))


def mask_in_setting(key: str, text: str) -> None:
    """Mask the secrets in a setting's addresses, and those that its `${NAME}` stand for."""
    _mask(_in_addresses(text))
    for name in redaction.PLACEHOLDER.findall(text):
        value = os.environ.get(name, "")
        _mask(_in_variable(name, value, expanded=True))
        if key.isupper():
            _mask(_in_variable(key, value))
