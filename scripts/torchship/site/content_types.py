"""The Content-Type of a site's files, the same on every machine."""

from __future__ import annotations

import codecs
import mimetypes
import re
from pathlib import PurePosixPath

# A new instance holds Python's own table, without what the machine's files add or change.
_TYPES = {
    **mimetypes.MimeTypes().types_map[True],
    ".gz": "application/gzip",
    ".ipynb": "application/json",
    ".js": "text/javascript",
    ".map": "application/json",
    ".md": "text/markdown",
    ".mjs": "text/javascript",
    ".otf": "font/otf",
    ".py": "text/plain",
    ".rst": "text/plain",
    ".ttf": "font/ttf",
    ".webp": "image/webp",
    ".woff": "font/woff",
    ".woff2": "font/woff2",
    ".xhtml": "application/xhtml+xml",
    ".xml": "application/xml",
    ".zip": "application/zip",
}


def _is_utf8(data: bytes) -> bool:
    try:
        codecs.utf_8_decode(data, "strict", True)
    except UnicodeDecodeError:
        return False
    return True


def of(path: str, data: bytes) -> str:
    """The header outranks what a page declares, so it names UTF-8 only where the page agrees."""
    kind = _TYPES.get(PurePosixPath(path).suffix.lower(), "application/octet-stream")
    declared = re.search(rb"""<meta[^>]*charset\s*=\s*["']?([\w-]+)""", data[:1024], re.IGNORECASE)
    agrees = not declared or declared[1].lower() in (b"utf-8", b"utf8")
    return (
        f"{kind}; charset=utf-8" if kind.startswith("text/") and agrees and _is_utf8(data) else kind
    )
