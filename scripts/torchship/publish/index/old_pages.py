"""Pages that another tool wrote.

Such a page keeps every byte, so nothing of an old link can be lost. The index's own links go
between two comments, and only that part is ever written again.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping
from html.parser import HTMLParser
from urllib.parse import unquote

MARK = '<meta name="generator" content="torchship index">'
_BEGIN, _END = b"<!-- torchship: begin -->", b"<!-- torchship: end -->"
_OWN_PART = re.compile(b"%s(?:(?!%s).)*?%s" % (_BEGIN, _BEGIN, _END), re.DOTALL)
_PROLOGUE = re.compile(rb"(\xef\xbb\xbf)?(\s*<\?xml[^>]*>)?(\s*<!doctype[^>]*>)?", re.IGNORECASE)


class _Anchors(HTMLParser):
    """The links of a page, as pip reads them."""

    def __init__(self, page: bytes) -> None:
        super().__init__()
        self.addresses: list[str] = []
        self.has_base = False
        self.feed(page.decode(errors="replace"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if address := dict(attrs).get("href"):
            self.has_base |= tag == "base"
            self.addresses += [address.strip()] if tag == "a" else []


def is_old(page: bytes) -> bool:
    """Whether any of it is another tool's. An empty key is a bucket's mark for a folder."""
    return bool(page) and (_BEGIN in page or MARK.encode() not in page)


def is_taken_over(page: bytes) -> bool:
    return _BEGIN in page


def addresses(page: bytes) -> list[str]:
    """Where the other tool's links lead."""
    return _Anchors(_OWN_PART.sub(b"", page)).addresses


def name_at(address: str) -> str:
    """The file or folder that a link leads to."""
    return posixpath.basename(unquote(re.split("[?#]", address)[0]).rstrip("/"))


def with_links(page: bytes, links: Mapping[str, str]) -> bytes:
    """The page with those of `links`, which are HTML by name, that it does not have already."""
    theirs = set(map(name_at, addresses(page)))
    added = "".join(link for name, link in links.items() if name not in theirs)
    # The page's encoding is not known.
    part = b"%s\n%s%s" % (_BEGIN, added.encode("ascii", "xmlcharrefreplace"), _END)
    if MARK.encode() not in page:
        # missing-from knows an index by the start of its page.
        page = _PROLOGUE.sub(lambda found: found[0] + MARK.encode(), page, count=1)
    if _OWN_PART.search(page):
        return _OWN_PART.sub(lambda _: part, page, count=1)
    end = page.lower().rfind(b"</body>")
    return page + part if end < 0 else page[:end] + part + page[end:]


def obstacle(page: bytes) -> str:
    """Why a link that is added to the page would not work, or ''."""
    if b"\0" in page:
        return "is not in UTF-8. Save it so."
    if _Anchors(page).has_base:
        return "has a <base>, which would misdirect new links. Write its links in full instead."
    probe = "torchship-probe"
    if probe not in _Anchors(with_links(page, {probe: f'<a href="{probe}"></a>'})).addresses:
        return "ends inside a comment, a script or a tag, which would hide new links. Close it."
    return ""
