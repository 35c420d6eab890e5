"""Reading index pages, and parts of wheels, over HTTP."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torchship.core import cache, files, http, report, settings, stored
from torchship.core.errors import BadInputError, RemoteError
from torchship.core.url import Url
from torchship.pytorch.links import Link, is_wheel_name

if TYPE_CHECKING:
    import requests

# S3, which serves the official index, answers 403 for a path that does not exist.
_MISSING = (403, 404, 410)
_HASTY_TIMEOUTS = (1, 20)
_PATIENT_ATTEMPTS = 3
_CI_TIMEOUTS = (10, 45)
_SMALLEST_RANGE = 256 * 1024


@dataclass(frozen=True)
class Page:
    """`folders` holds the last part of each link that is not a wheel."""

    wheels: tuple[Link, ...] = ()
    folders: tuple[str, ...] = ()
    status: int = 200


class Client:
    """Takes addresses without credentials, and adds those it knows for the same host."""

    def __init__(self) -> None:
        self._credentials: dict[str, tuple[str, str]] = {}

    def learn(self, url: Url) -> str:
        """Remember the address's credentials, and return it without them."""
        if url.login:
            self._credentials[url.origin] = url.login
        return str(url)

    def with_credentials(self, address: str) -> str:
        """For a tool's environment, never for its arguments or for a file."""
        url = Url.parse(address)
        return replace(url, login=self._credentials.get(url.origin)).private

    def get(self, url: str, **arguments: Any) -> requests.Response:
        return http.request(
            "GET", url, auth=self._credentials.get(Url.parse(url).origin), **arguments
        )

    def page(self, url: str, *, hasty: bool = False) -> Page:
        """`hasty` gives up at once on a host that does not answer, except in CI."""
        memo = cache.TORCH_PAGES.folder() / f"{files.fingerprint(url)}.json"
        if settings.offline() and (page := stored.recall(Page, memo)):
            if settings.in_ci():
                report.warning(f"--offline is set, so an earlier copy of {url} is used.")
            return page
        response = self._fetch_page(url, hasty)
        if response.status_code in _MISSING:
            page = Page(status=response.status_code)
        else:
            page = _parse(url, require_ok(url, response))
        files.write_text(memo, json.dumps(asdict(page)))
        return page

    def _fetch_page(self, url: str, hasty: bool) -> requests.Response:
        headers = {"Accept": "application/vnd.pypi.simple.v1+json, text/html;q=0.5"}
        if settings.in_ci():
            return self.get(url, headers=headers, timeout=_CI_TIMEOUTS)
        if not hasty:
            return self.get(url, headers=headers, attempts=_PATIENT_ATTEMPTS)
        try:
            return self.get(url, headers=headers, attempts=1, timeout=_HASTY_TIMEOUTS)
        except http.UnreachableError:
            raise
        except RemoteError:
            # A busy server is there, and worth waiting for.
            return self.get(url, headers=headers, attempts=_PATIENT_ATTEMPTS)


def require_ok(url: str, response: requests.Response) -> requests.Response:
    if not response.ok:
        raise RemoteError(
            f"{url} answered HTTP {response.status_code} {response.reason}.",
            fix="Check the address, and the credentials in it if the index needs any.",
        )
    return response


def _parse(url: str, response: requests.Response) -> Page:
    from pypi_simple import ProjectPage, RepositoryPage, UnsupportedRepoVersionError

    folders: Iterable[str] = ()
    try:
        if "json" in response.headers.get("Content-Type", ""):
            packages = ProjectPage.from_json_data(response.json(), response.url).packages
            wheels = [
                Link(
                    each.filename,
                    str(Url.parse(each.url)),
                    sha256=each.digests.get("sha256", "").lower(),
                    size=each.size or 0,
                    requires_python=each.requires_python or "",
                    yanked=each.is_yanked,
                )
                for each in packages
            ]
        else:
            links = RepositoryPage.from_html(response.content, response.url).links
            wheels = [_linked(link.url, link.attrs) for link in links]
            folders = (wheel.filename for wheel in wheels if not wheel.filename.endswith(".whl"))
    except (ValueError, TypeError, BadInputError, UnsupportedRepoVersionError) as error:
        raise RemoteError(
            f"{url} is not the page of a package index.", fix="Check the address."
        ) from error
    return Page(tuple(wheel for wheel in wheels if is_wheel_name(wheel.filename)), tuple(folders))


def _linked(link: str, attributes: dict[str, Any]) -> Link:
    parts = (address := Url.parse(link)).parts
    digest = re.fullmatch(r"sha256=([0-9a-f]{64})", parts.fragment.lower())
    # S3 reads a plus in a path as a space.
    url = parts._replace(path=parts.path.replace("+", "%2B"), fragment="").geturl()
    return Link(
        address.file_name,
        url,
        sha256=digest[1] if digest else "",
        requires_python=attributes.get("data-requires-python", ""),
        yanked="data-yanked" in attributes,
    )


@contextmanager
def opened(client: Client, url: str) -> Iterator[RemoteFile | Path]:
    """A remote file to read parts of. It is downloaded only if its server knows no ranges."""
    # PyPI's file host refuses ranges counted from the end, so the size comes first.
    with client.get(url, headers=_range(0, 1), stream=True) as response:
        size = require_ok(url, response).headers.get("Content-Range", "").rpartition("/")[2]
    if size.isdecimal() and len(size) < 16:
        yield RemoteFile(client, url, int(size))
        return
    with files.scratch("wheel") as scratch:
        http.download(client.with_credentials(url), scratch / "download.whl")
        yield scratch / "download.whl"


def _range(start: int, end: int) -> dict[str, str]:
    return {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}


class RemoteFile(io.RawIOBase):
    def __init__(self, client: Client, url: str, size: int) -> None:
        self._client, self._url, self._size = client, url, size
        self._position = 0
        # A zip file is read from its end.
        self._fetch(max(0, size - _SMALLEST_RANGE), size)

    def _fetch(self, start: int, end: int) -> None:
        response = self._client.get(self._url, headers=_range(start, end))
        self._held = require_ok(self._url, response).content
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
