"""Reading an environment's small files, any of which may be missing, damaged or no file at all."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

# The record of a conda package with 100,000 files takes about half of this.
_LIMIT = 128 << 20


def read(path: Path) -> str:
    """A file's text, or '' if it is not there. One that cannot be read raises OSError."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        size = min(path.stat().st_size, _LIMIT)
        return file.read(size).decode("utf-8-sig", errors="surrogateescape")


def optional(path: Path) -> str:
    with suppress(OSError, ValueError):
        return read(path)
    return ""


def json_object(path: Path) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(optional(path)), dict):
            return found
    return {}
