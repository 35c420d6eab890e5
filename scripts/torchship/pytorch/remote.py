"""The pages of torch's indexes, kept for --offline, and parts of their wheels."""

from __future__ import annotations

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from torchship.core import cache, files, http, report, settings, stored
from torchship.core.errors import RemoteError
from torchship.core.simple_index import IndexClient
from torchship.pytorch.links import Link, is_wheel_name

if TYPE_CHECKING:
    import requests
    from pypi_simple import DistributionPackage

_HASTY_TIMEOUTS = (1, 20)
_PATIENT_ATTEMPTS = 3
_CI_TIMEOUTS = (10, 45)
_SMALLEST_RANGE = 256 * 1024


@dataclass(frozen=True)
class Page:
    """The wheels on a page. `folders` holds the last part of each other link."""

    wheels: tuple[Link, ...] = ()
    folders: tuple[str, ...] = ()
    status: int = 200


class Client(IndexClient):
    """The client for torch's index, its mirrors, PyPI and find-links pages."""

    def __init__(self) -> None:
        super().__init__(
            # S3, which serves the official index, answers 403 for a path that does not exist.
            absent=(403, 404, 410),
            strict=False,
            fix="Check the address, and the credentials in it if the index needs any.",
        )

    def page(self, url: str, *, hasty: bool = False) -> Page:
        """What it lists. `hasty` gives up at once on a host that is silent, except in CI."""
        memo = cache.TORCH_PAGES.folder() / f"{files.fingerprint(url)}.json"
        if settings.offline() and (page := stored.recall(Page, memo)):
            if settings.in_ci():
                report.warning(f"--offline is set, so an earlier copy of {url} is used.")
            return page
        response = self._fetch_page(url, hasty)
        if response.status_code in self.absent:
            page = Page(status=response.status_code)
        else:
            links = self.parse(url, self.require_ok(url, response)).packages
            page = Page(
                tuple(_wheel(link) for link in links if is_wheel_name(link.filename)),
                tuple(link.filename for link in links if not link.filename.endswith(".whl")),
            )
        files.write_text(memo, json.dumps(asdict(page)))
        return page

    def _fetch_page(self, url: str, hasty: bool) -> requests.Response:
        headers = {"Accept": "application/vnd.pypi.simple.v1+json, text/html;q=0.5"}
        if settings.in_ci():
            return self.request(url, headers=headers, timeout=_CI_TIMEOUTS)
        if not hasty:
            return self.request(url, headers=headers, attempts=_PATIENT_ATTEMPTS)
        try:
            return self.request(url, headers=headers, attempts=1, timeout=_HASTY_TIMEOUTS)
        except http.UnreachableError:
            raise
        except RemoteError:
            # A busy server is there, and worth waiting for.
            return self.request(url, headers=headers, attempts=_PATIENT_ATTEMPTS)


def _wheel(link: DistributionPackage) -> Link:
    return Link(
        link.filename,
        link.url,
        sha256=link.digests.get("sha256", "").lower(),
        size=link.size or 0,
        requires_python=link.requires_python or "",
        yanked=link.is_yanked,
    )


@contextmanager
def opened(client: Client, url: str) -> Iterator[RemoteFile | Path]:
    """A remote file to read parts of. It is downloaded only if its server knows no ranges."""
    # PyPI's file host refuses ranges counted from the end, so the size comes first.
    with client.request(url, headers=_range(0, 1), stream=True) as response:
        size = client.require_ok(url, response).headers.get("Content-Range", "").rpartition("/")[2]
    if size.isdecimal() and len(size) < 16:
        yield RemoteFile(client, url, int(size))
        return
    with files.scratch("wheel") as scratch:
        client.download(url, scratch / "download.whl")
        yield scratch / "download.whl"


def _range(start: int, end: int) -> dict[str, str]:
    return {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}


class RemoteFile(io.RawIOBase):
    """A file on a server, read by ranges."""

    def __init__(self, client: Client, url: str, size: int) -> None:
        self._client, self._url, self._size = client, url, size
        self._position = 0
        # A zip file is read from its end.
        self._fetch(max(0, size - _SMALLEST_RANGE), size)

    def _fetch(self, start: int, end: int) -> None:
        response = self._client.request(self._url, headers=_range(start, end))
        self._held = self._client.require_ok(self._url, response).content
        self._start = start if response.status_code == 206 else 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def read(self, size: int = -1) -> bytes:
        start = self._position
        end = self._size if size < 0 else min(self._size, start + size)
        if start >= end:
            return b""
        if start < self._start or end > self._start + len(self._held):
            self._fetch(start, min(self._size, max(end, start + _SMALLEST_RANGE)))
        self._position = end
        return self._held[start - self._start : end - self._start]
