"""Keeps secrets out of logs. Results are never rewritten: they are only checked."""

from __future__ import annotations

import json
import re
from urllib.parse import quote

from torchship.core.values import FALSE_WORDS, TRUE_WORDS

_URL_CREDENTIALS = re.compile(r"(?<=://)(?!git@)[^/\s\"']+@")
_CONDA_TOKEN = re.compile(r"(?<=/t/)[\w-]{16,}(?=/)")
# Hiding a shorter text would shred the log and reveal the secret by its gaps.
_SHORTEST_SECRET = 4
_SWITCH_WORDS = TRUE_WORDS | FALSE_WORDS | {"none", "null"}
_PLACEHOLDER = re.compile(r"\$\{\w+\}")
_SECRET_WORDS = "token|secret|password|passwd|passphrase|credentials?|apikey|signature"
_QUERY_SECRET = re.compile(
    rf"([?&](?:[\w.-]{{0,40}}(?:{_SECRET_WORDS}|key)|(?:[\w.-]{{0,40}}[_.-])?(?:sig|auth|jwt|pass|pwd))=)"
    r"([^&#\s\"'<>`\\]+)",
    re.IGNORECASE,
)
_secrets: list[str] = []


def keep_secret(secret: str) -> None:
    """Hide this text, each of its lines, and their URL and JSON spellings from later logs."""
    known = set(_secrets)
    for text in (secret, *(line.strip() for line in secret.splitlines())):
        harmless = text.strip().lower() in _SWITCH_WORDS or _PLACEHOLDER.fullmatch(text)
        if len(text) >= _SHORTEST_SECRET and not harmless:
            known |= {text, quote(text, safe="", errors="replace"), json.dumps(text)[1:-1]}
    _secrets[:] = sorted(known, key=len, reverse=True)


def holds_secret(text: str) -> bool:
    return any(secret in text for secret in _secrets)


def in_address(address: str) -> list[str]:
    """The secrets in an address's query, and conda's token in its path, as they are spelt."""
    return [value for _, value in _QUERY_SECRET.findall(address)] + _CONDA_TOKEN.findall(address)


def redact(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, "***")
    return _CONDA_TOKEN.sub("***", _URL_CREDENTIALS.sub("***@", text))
