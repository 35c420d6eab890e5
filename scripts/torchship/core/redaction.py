"""Keeps secrets out of logs and reports. Results are never rewritten: they are only checked."""

from __future__ import annotations

import json
import re
import threading
from pathlib import Path
from urllib.parse import quote

from torchship.core.values import FALSE_WORDS, TRUE_WORDS

MASK = "***"
_URL_CREDENTIALS = re.compile(r"(?<=://)(?!git@)[^/\s\"']+@")
_CONDA_TOKEN = re.compile(r"(?<=/t/)[\w-]{16,}(?=/)")
_PARAMETER = re.compile(r"([?&])([\w.-]{1,60})=([^?&#\s\"'<>`\\]+(?<![),.;:]))")
_SECRET_PARAMETER = re.compile(
    r".*(token|secret|password|passwd|credentials?|signature|key)"
    r"|(.*[_.-])?(sig|auth|authorization|jwt|pass|pwd)",
    re.IGNORECASE,
)
_OPAQUE = re.compile(r"[\w%+/=~-]{16,}")
# Hiding a shorter text would shred the log and reveal the secret by its gaps.
_SHORTEST_SECRET = 4
_SHORTEST_PIECE = 8
_CHUNK = 8 << 20
_SWITCH_WORDS = TRUE_WORDS | FALSE_WORDS | {"none", "null"}
PLACEHOLDER = re.compile(r"\$\{(\w+)\}")
_secrets: list[str] = []
# Those of `_secrets` that only look like one.
_suspected: set[str] = set()
_adding = threading.Lock()


def _spellings(secret: str) -> set[str]:
    found: set[str] = set()
    for text in (secret, *(line.strip() for line in secret.splitlines())):
        harmless = text.strip().lower() in _SWITCH_WORDS or PLACEHOLDER.fullmatch(text)
        if len(text) >= _SHORTEST_SECRET and not harmless:
            quoted = quote(text, safe="", errors="replace")
            found |= {text, quoted, json.dumps(text)[1:-1], repr(text)[1:-1]}
    return found


def keep_secret(secret: str, *, suspected: bool = False) -> None:
    """Hide this text, each of its lines, and their usual spellings from later logs.

    What is only `suspected` is hidden too, but stops no output.
    """
    spellings = _spellings(secret)
    with _adding:
        if suspected:
            _suspected.update(spellings.difference(_secrets))
        else:
            _suspected.difference_update(spellings)
        _secrets[:] = sorted({*_secrets, *spellings}, key=len, reverse=True)


def holds_secret(text: str, *, suspected: bool = False) -> bool:
    """With `suspected`, what only looks like a secret counts too."""
    return any(each in text for each in tuple(_secrets) if suspected or each not in _suspected)


def file_holds_secret(path: Path, *, suspected: bool = False) -> bool:
    """Whether the file's name or content does."""
    with path.open(encoding="utf-8", errors="replace") as file:
        earlier = f"{path.name}\n"
        while chunk := _secrets and file.read(_CHUNK):
            if holds_secret(earlier + chunk, suspected=suspected):
                return True
            earlier = chunk[-(1 << 16) :]
    return holds_secret(path.name, suspected=suspected)


def in_address(address: str, *, suspected: bool = False) -> list[str]:
    """The secrets in an address's query, and conda's token in its path, as they are spelt.

    With `suspected`, also a value that could be a token, under any name.
    """
    return _CONDA_TOKEN.findall(address) + [
        value
        for _, name, value in _PARAMETER.findall(address)
        if _SECRET_PARAMETER.fullmatch(name) or (suspected and _OPAQUE.fullmatch(value))
    ]


def without_tokens(address: str) -> str:
    """The address without conda's token, and without its query if that holds a secret."""
    address = re.sub(rf"/t/{_CONDA_TOKEN.pattern}", "", address)
    return address.partition("?")[0] if in_address(address, suspected=True) else address


def _masked_parameter(found: re.Match[str]) -> str:
    if PLACEHOLDER.fullmatch(found[3]) or not in_address(found[0], suspected=True):
        return found[0]
    return f"{found[1]}{found[2]}={MASK}"


def _without_pieces(text: str, secret: str) -> str:
    """`text` with a secret's cut-off start or end masked.

    pytest shortens a long value with `...`, and a long message is cut at any place.
    """
    head, tail = secret[:_SHORTEST_PIECE], secret[-_SHORTEST_PIECE:]
    more = rf"(?:(?!\.\.\.)\S){{0,{len(secret)}}}?"
    if head in text:
        start = rf"(?m){re.escape(head)}{more}(?=\.\.\.|$)"
        text = re.sub(start, lambda m: MASK if secret.startswith(m[0]) else m[0], text)
    if tail in text:
        end = rf"(?m)(?:^|(?<=\.\.\.)){more}{re.escape(tail)}"
        text = re.sub(end, lambda m: MASK if secret.endswith(m[0]) else m[0], text)
    return text


def redact(text: str) -> str:
    known = tuple(_secrets)
    for secret in known:
        text = text.replace(secret, MASK)
    for secret in known:
        if len(secret) >= 2 * _SHORTEST_PIECE and " " not in secret:
            text = _without_pieces(text, secret)
    text = _CONDA_TOKEN.sub(MASK, _URL_CREDENTIALS.sub(f"{MASK}@", text))
    return _PARAMETER.sub(_masked_parameter, text)
