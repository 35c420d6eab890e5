"""Keeps search engines away from previews."""

from __future__ import annotations

import codecs
import re

TAG = '<meta name="robots" content="noindex" />'

_SPACE = r"[\t\n\f\r ]"
# A quote opens a value only straight after `=`.
_ATTRIBUTES = rf"""(?=[\t\n\f\r />])(?:={_SPACE}*+(?:"[^"]*+"|'[^']*+'|[^\t\n\f\r >"'][^\t\n\f\r >]*+|(?=>))|[^=>])*+>"""  # noqa: E501
_IGNORED = rf"(?:{_SPACE}++|<!--(?:-?>|.*?--!?>)|<(?:!(?!--)|\?)[^>]*+>)*+"
# All that may come before a head's content. A browser opens the head for a meta tag at that
# place, also in a page with no head tag. The charset stays first: it must be in the first 1 KiB.
_OPENING = re.compile(
    rf"{_IGNORED}(?:<html{_ATTRIBUTES}{_IGNORED})*+(?:<head{_ATTRIBUTES})?+"
    rf"(?:{_IGNORED}<meta(?=[^>]*charset){_ATTRIBUTES})?+",
    re.IGNORECASE | re.DOTALL | re.ASCII,
)
# Latin-1 gives every byte back, and in all other encodings of the web the markup is ASCII.
_ENCODINGS = {
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "latin-1",
    b"": "latin-1",
}


def add(page: bytes) -> bytes:
    """The page with the tag in its head, and every other byte as it was."""
    mark = next(mark for mark in _ENCODINGS if page.startswith(mark))
    encoding = _ENCODINGS[mark]
    opening = _OPENING.match(page[len(mark) :].decode(encoding, errors="replace"))
    place = len(mark) + len(opening[0].encode(encoding) if opening else b"")
    tag = TAG.encode(encoding)
    return page if page.startswith(tag, place) else page[:place] + tag + page[place:]
