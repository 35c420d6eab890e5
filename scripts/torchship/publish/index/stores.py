"""Where an index lives. Every kind writes a file whole, and only over what the writer last saw."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Protocol, TypeVar

from torchship.core import files, s3
from torchship.core.errors import BadInputError, RemoteError
from torchship.core.s3 import Content
from torchship.publish.index import pages
from torchship.publish.index.commands import StoreOptions

Result = TypeVar("Result")

_TYPES = {".html": "text/html; charset=utf-8", ".json": "application/json"}


class Store(Protocol):
    workers: int

    def address(self) -> str:
        """Where the index is served, as far as the store can tell once it has been read."""

    def visit(self, work: Callable[[bool], Result], *, dry_run: bool) -> Result:
        """All reading and writing happens in `work`, which is told whether to write.

        It is called again if another publisher made its result void.
        """

    def page_paths(self, path: str) -> list[str]:
        """Every place where the page of this path is kept."""

    def read(self, path: str) -> Content | None: ...

    def replace(self, path: str, data: bytes, seen: Content | None) -> bool:
        """Write, unless the file is no longer what was `seen`."""

    def holds(self, path: str) -> bool: ...

    def sha256(self, path: str) -> str | None:
        """None if there is no such file, and '' if its hash is not known."""

    def add(self, path: str, content: bytes | Path, sha256: str) -> None:
        """Write, unless the file exists."""

    def delete(self, paths: Iterable[str]) -> None: ...


class FolderStore:
    """A store in a folder. Publishers take turns, under a lock that a crash releases."""

    workers = 1

    def __init__(self, root: Path) -> None:
        if root.exists() and not root.is_dir():
            raise BadInputError(f"{root} is not a folder.", fix="Give --to a folder.")
        self._root = root
        # One name, so that the next run reuses what a killed one left.
        self._partial = root / ".torchship-partial"

    def __str__(self) -> str:
        return str(self._root)

    def address(self) -> str:
        return self._root.absolute().as_uri()

    def visit(self, work: Callable[[bool], Result], *, dry_run: bool) -> Result:
        # A run that will write nothing must not even make the folder.
        with nullcontext() if dry_run else self._turn():
            return work(not dry_run)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        self._root.mkdir(parents=True, exist_ok=True)
        waiting = f"Waiting for another publisher to finish with {self}"
        with files.locked_at(self._root / ".torchship-lock", waiting):
            try:
                yield
            finally:
                self._partial.unlink(missing_ok=True)

    def page_paths(self, path: str) -> list[str]:
        return [path]

    def read(self, path: str) -> Content | None:
        try:
            data = (self._root / path).read_bytes()
        except FileNotFoundError:
            return None
        return Content(data, hashlib.sha256(data).hexdigest())

    def _write(self, path: str, content: bytes | Path) -> None:
        self._partial.unlink(missing_ok=True)
        if isinstance(content, Path):
            files.require_space(self._root, content.stat().st_size, f"Publishing {content.name}")
            shutil.copyfile(content, self._partial)
        else:
            self._partial.write_bytes(content)
        with self._partial.open("rb+") as written:
            os.fsync(written.fileno())
        (self._root / path).parent.mkdir(parents=True, exist_ok=True)
        self._partial.replace(self._root / path)

    def replace(self, path: str, data: bytes, seen: Content | None) -> bool:
        unchanged = self.read(path) == seen
        if unchanged:
            self._write(path, data)
        return unchanged

    def holds(self, path: str) -> bool:
        return (self._root / path).exists()

    def packages_in(self, folder: str) -> set[str]:
        found = (self._root / folder).glob("*")
        return {folder + each.name for each in found if each.name.endswith((".whl", ".tar.gz"))}

    def sha256(self, path: str) -> str | None:
        return files.sha256(self._root / path) if self.holds(path) else None

    def add(self, path: str, content: bytes | Path, sha256: str) -> None:
        if not self.holds(path):
            self._write(path, content)

    def delete(self, paths: Iterable[str]) -> None:
        for path in paths:
            (self._root / path).unlink(missing_ok=True)
            with suppress(OSError):
                for folder in Path(path).parents[:-1]:
                    (self._root / folder).rmdir()


class BucketStore:
    """A store in an S3 bucket.

    There is no lock. Conditional writes tell a publisher that it lost a race.
    """

    workers = 8

    def __init__(self, options: StoreOptions) -> None:
        self._bucket = s3.Bucket(s3.Address.parse(options.to), options.s3)
        self._directory_keys = options.directory_keys

    def __str__(self) -> str:
        return str(self._bucket.address)

    def address(self) -> str:
        return str(self)

    def visit(self, work: Callable[[bool], Result], *, dry_run: bool) -> Result:
        return work(not dry_run)

    def page_paths(self, path: str) -> list[str]:
        folder = path.removesuffix(pages.NAME)
        # The root of a bucket has no key.
        doubled = self._directory_keys and folder != path and self._bucket.address.key(folder)
        return [path, folder] if doubled else [path]

    def read(self, path: str) -> Content | None:
        return self._bucket.read(path)

    def replace(self, path: str, data: bytes, seen: Content | None) -> bool:
        written = self._bucket.write(
            path,
            data,
            content_type=_TYPES[".json" if path.endswith(".json") else ".html"],
            if_absent=seen is None,
            if_etag=seen.etag if seen else None,
            CacheControl="no-cache",
        )
        if path.endswith("/") and (stored := self.read(path)) and not stored.data:
            raise RemoteError(
                f"{self} takes the key {path} for a folder, and keeps no page under it.",
                fix="Drop --directory-keys, and serve the bucket through a host that answers "
                "FOLDER/ with FOLDER/index.html.",
            )
        return written

    def holds(self, path: str) -> bool:
        return self._bucket.metadata(path) is not None

    def sha256(self, path: str) -> str | None:
        metadata = self._bucket.metadata(path)
        return None if metadata is None else metadata.get("checksum-sha256", "")

    def add(self, path: str, content: bytes | Path, sha256: str) -> None:
        self._bucket.write(
            path,
            content,
            if_absent=True,
            Metadata={"checksum-sha256": sha256},
            CacheControl="max-age=31536000, immutable",
        )

    def delete(self, paths: Iterable[str]) -> None:
        self._bucket.delete(paths)


def open_store(options: StoreOptions) -> Store:
    if s3.is_address(options.to):
        return BucketStore(options)
    folder = os.path.expanduser(options.to)
    # A tilde that is left names a user whom this machine lacks.
    if "://" in folder or not folder or folder.startswith("~"):
        raise BadInputError(
            f"An index cannot be written to {options.to!r}.",
            fix="Give --to a folder or s3://BUCKET/FOLDER. For a server, use publish-pypi.",
        )
    return FolderStore(Path(folder))
