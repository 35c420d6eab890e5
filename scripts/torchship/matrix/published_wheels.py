"""The wheels that an index already has, wherever and however it is laid out."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pypi_simple import PYPI_SIMPLE_ENDPOINT, DistributionPackage, ProjectPage

from torchship.core import report
from torchship.core.errors import BadInputError, RemoteError
from torchship.core.simple_index import IndexClient, followed
from torchship.core.url import Url
from torchship.model.wheel import WheelName
from torchship.pytorch.links import is_wheel_name
from torchship.wheelfile import archive

# In the head of each page that publish-index writes.
_OWN_MARK = b'content="torchship index"'
_HEAD_SIZE = 4096
_ADDRESS_FIX = "Give missing-from the address that the index is served at, after any redirect."


@dataclass(frozen=True)
class PublishedWheel:
    """A published wheel. `source` is its file, or its metadata's address if that is served."""

    name: WheelName
    source: Path | str | None
    yanked: bool = False


class PublishedWheels(Protocol):
    """The wheels that an index has published."""

    def wheels(self, project: str, folder: str) -> list[PublishedWheel]:
        """The project's wheels. An index of variants has them in `folder`, like `test/cu130/`."""

    def metadata(self, wheel: PublishedWheel) -> bytes:
        """Its METADATA, or nothing if that cannot be had without downloading the wheel."""


class _Folder:
    """An index of any layout, or a plain folder of wheels."""

    def __init__(self, path: Path) -> None:
        if not path.is_dir():
            raise BadInputError(
                f"missing-from: there is no folder {path}.",
                fix="Give a folder, an http or https address, or `pypi`. An empty folder stands "
                "for an index that has nothing yet.",
            )
        self._root = path

    def wheels(self, project: str, folder: str) -> list[PublishedWheel]:
        root = self._root
        if not _is_own(root / "index.html"):
            return [each for each in self._all if each.name.project == project]
        # By the pages, since the wheels themselves may be kept elsewhere.
        pages = (IndexClient().project_page(root, project, place) for place in (folder, ""))
        return [each for page in pages for each in _wheels_on(page, _file)]

    @functools.cached_property
    def _all(self) -> list[PublishedWheel]:
        def fail(error: OSError) -> None:
            raise error

        found = []
        for parent, folders, names in os.walk(self._root, onerror=fail):
            folders[:] = [name for name in folders if not name.startswith(".")]
            found += [
                PublishedWheel(WheelName.parse(n), Path(parent, n))
                for n in filter(is_wheel_name, names)
            ]
        return found

    def metadata(self, wheel: PublishedWheel) -> bytes:
        if isinstance(wheel.source, Path):
            with suppress(BadInputError, OSError), archive.Wheel(wheel.source) as opened:
                return opened.metadata_bytes
        return b""


def _is_own(page: Path) -> bool:
    return page.is_file() and _OWN_MARK in page.read_bytes()[:_HEAD_SIZE]


def _wheels_on(
    page: ProjectPage | None, source: Callable[[DistributionPackage], Path | str | None]
) -> list[PublishedWheel]:
    links = [each for each in page.packages if is_wheel_name(each.filename)] if page else []
    return [
        PublishedWheel(WheelName.parse(each.filename), source(each), each.is_yanked)
        for each in links
    ]


def _file(link: DistributionPackage) -> Path | None:
    url = Url.parse(link.url)
    return None if url.is_web else url.path


def _metadata_url(link: DistributionPackage) -> str | None:
    return link.metadata_url if link.has_metadata else None


class _Served:
    """An index on the web."""

    def __init__(self, url: Url) -> None:
        self.url = url
        self._client = IndexClient(
            fix="Check missing-from. For a private index, put the address with its credentials in "
            "TORCHSHIP_MISSING_FROM."
        )
        self._client.learn(url)
        self._pages: dict[tuple[str, str], list[PublishedWheel]] = {}
        # PyPI's root lists every project, and is known to be there.
        head = b"" if str(url) == PYPI_SIMPLE_ENDPOINT else self._head()
        self._has_root, self._is_own = head is not None, _OWN_MARK in (head or b"")
        if self._is_own:
            # Its root can be read, so a 403 is S3's answer for a key that does not exist.
            self._client.absent.add(403)

    def _head(self) -> bytes | None:
        if (response := self._client.get(self.url, stream=True)) is None:
            return None
        with response:
            try:
                return bytes(next(response.iter_content(_HEAD_SIZE), b""))
            except OSError as error:
                raise RemoteError(f"{self.url} stopped answering.", fix="Run again.") from error

    def _listed(self, project: str, folder: str) -> list[PublishedWheel]:
        if (project, folder) not in self._pages:
            page = self._client.project_page(self.url, project, folder)
            if page is None and not self._has_root:
                raise RemoteError(f"There is no index at {self.url}.", fix=_ADDRESS_FIX)
            # A sign-in page has neither files nor an index's version.
            if page and not page.repository_version and not any(p.version for p in page.packages):
                raise RemoteError(
                    f"{self.url}{folder}{project}/ is not the page of a package index.",
                    fix=self._client.fix,
                )
            self._pages[project, folder] = _wheels_on(page, _metadata_url)
        return self._pages[project, folder]

    def wheels(self, project: str, folder: str) -> list[PublishedWheel]:
        folders = (folder, "") if self._is_own else ("",)
        return [each for place in folders for each in self._listed(project, place)]

    def metadata(self, wheel: PublishedWheel) -> bytes:
        if not isinstance(wheel.source, str):
            return b""
        try:
            return self._client.read(followed(self.url, wheel.source)) or b""
        except RemoteError as error:
            report.info(error.message)
            return b""


def shown(index: str) -> str:
    """The index's address without its credentials."""
    return str(Url.parse(index)) if "://" in index else index


def find(index: str) -> PublishedWheels:
    if index.lower() == "pypi":
        return _Served(Url.parse(PYPI_SIMPLE_ENDPOINT))
    if "://" in index:
        return _Served(Url.web(index.rstrip("/") + "/", "missing-from", _ADDRESS_FIX))
    return _Folder(Path(index).expanduser())
