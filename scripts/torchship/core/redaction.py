"""Keeps secrets out of everything torchship writes."""

from __future__ import annotations

import re
from urllib.parse import quote, urlsplit, urlunsplit

_URL_CREDENTIALS = re.compile(r"(?<=://)(?!git@)[^/\s\"']+@")
_CONDA_TOKEN = re.compile(r"(?<=/t/)[\w-]{16,}(?=/)")
# Hiding a shorter text would shred the log and reveal the secret by its gaps.
_SHORTEST_SECRET = 4
_secrets: list[str] = []


def keep_secret(secret: str) -> None:
    """Hide this text, each of its lines and its URL spelling from all later output."""
    forms = {secret, quote(secret, safe=""), *(line.strip() for line in secret.splitlines())}
    known = {*_secrets, *(form for form in forms if len(form) >= _SHORTEST_SECRET)}
    _secrets[:] = sorted(known, key=len, reverse=True)


def redact(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, "***")
    return _CONDA_TOKEN.sub("***", _URL_CREDENTIALS.sub("***@", text))


def without_credentials(url: str) -> str:
    """The address as it may be stored in a lock, a record or an output."""
    parts = urlsplit(url)
    return urlunsplit(parts._replace(netloc=parts.netloc.rpartition("@")[2]))
