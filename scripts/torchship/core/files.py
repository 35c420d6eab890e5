"""Reading what users saved, and writing files whole or not at all."""

from __future__ import annotations

import hashlib
import itertools
import json
import os
import secrets
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from torchship.core import cache, interruption, report
from torchship.core.errors import BadInputError, DiskFullError

PARTIAL = ".torchship-*.partial"
TEXT_LIMIT = 4 * 1024 * 1024
_LOCK_WAIT = 0.25
_QUIET_LOCK_WAITS = 7


def _decoded(data: bytes, source: Path | str) -> tuple[str, str]:
    """The text with its own line ends, and the name of its encoding."""
    import webencodings

    try:
        text, encoding = webencodings.decode(data, "utf-8", errors="strict")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding).count("\n") + 1
        raise BadInputError(
            "This is not UTF-8 text.", fix="Save it as UTF-8.", file=source, line=line
        ) from error
    if "\0" in text:
        raise BadInputError("This is not text: it holds NUL.", fix="Save it as UTF-8.", file=source)
    return text, encoding.name


def decode(data: bytes, source: Path | str) -> str:
    """Text with Unix line ends, from UTF-8 or from UTF-16 with a byte order mark."""
    return _decoded(data, source)[0].replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def _refusing(path: Path, failure: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise BadInputError(f"{failure} {path}: {reason}.", fix="Check the path.") from error


def _read(path: Path, limit: int) -> bytes:
    with _refusing(path, "Cannot read"), path.open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise BadInputError(
            f"This file is larger than the limit of {limit // 2**20} MiB.",
            fix="Check that it is the right file.",
            file=path,
        )
    return data


def read_text(path: Path, *, limit: int = TEXT_LIMIT) -> str:
    return decode(_read(path, limit), path)


def read_as_saved(path: Path) -> tuple[str, Callable[[str], bytes]]:
    """The text with its own line ends, and a function that encodes text as this file is."""
    data = _read(path, TEXT_LIMIT)
    text, encoding = _decoded(data, path)
    mark = data.removesuffix(text.encode(encoding))
    return text, lambda edited: mark + edited.encode(encoding)


def partial_in(folder: Path) -> Path:
    """A new name for something that is half made or half removed."""
    return folder / PARTIAL.replace("*", secrets.token_hex(6))


@contextmanager
def replacing(destination: Path) -> Iterator[Path]:
    """Yield a path to fill. It becomes `destination` only if the block succeeds."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_in(destination.parent)
    with interruption.always(lambda: partial.unlink(missing_ok=True)):
        yield partial
        partial.replace(destination)


def write_text(destination: Path, text: str) -> None:
    try:
        with replacing(destination) as partial:
            partial.write_text(text, encoding="utf-8", newline="\n")
    except ValueError as error:
        raise BadInputError(
            f"Cannot write {destination}: {error}.", fix="Give names and values as UTF-8 text."
        ) from error


def relative(path: Path | str, start: Path | str = os.curdir) -> str:
    """The path from `start`.

    With forward slashes. On Windows no relative path leads to another drive.
    """
    with suppress(ValueError):
        path = os.path.relpath(path, start)
    return os.fspath(path).replace(os.sep, "/")


def remove_tree(folder: Path) -> None:
    """Remove as much of it as can be. Windows keeps a read-only file, such as git's objects."""

    def force(remove: Callable[..., object], path: str, _: object) -> None:
        if sys.platform == "win32" and remove in (os.unlink, os.rmdir):
            with suppress(OSError):
                os.chmod(path, stat.S_IWRITE)
                remove(path)

    shutil.rmtree(folder, onerror=force)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(*parts: object) -> str:
    """A short, stable key for a cache entry."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


@contextmanager
def scratch(purpose: str) -> Iterator[Path]:
    """A private folder on the cache's disk, removed afterwards."""
    with tempfile.TemporaryDirectory(
        prefix=f"{purpose}-", dir=cache.WORK.folder(), ignore_cleanup_errors=True
    ) as folder:
        yield Path(folder)


@contextmanager
def temporary(prefix: str, parent: Path | None = None) -> Iterator[Path]:
    """A private folder outside the cache. No prune would find it, so no interruption leaves it."""
    interruption.check()
    folder = tempfile.TemporaryDirectory(prefix=prefix, dir=parent, ignore_cleanup_errors=True)
    with interruption.always(folder.cleanup):
        yield Path(folder.name)


def _nearest_existing(path: Path) -> Path:
    """The path, or its nearest parent that exists.

    Not by `Path.exists`, which from Python 3.14 also says no to a path that cannot be made.
    """
    *below, root = (path.absolute(), *path.absolute().parents)
    with _refusing(path, "Cannot use"):
        for each in below:
            with suppress(FileNotFoundError, NotADirectoryError):
                each.stat()
                return each
        root.stat()
    return root


def require_writable_folder(path: Path) -> None:
    """Find out before the work, not after it."""
    nearest = _nearest_existing(path)
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise BadInputError(f"{nearest} is not a writable folder.", fix="Choose another folder.")


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Hold a lock shared by all processes that use this cache."""
    path = cache.LOCKS.folder() / fingerprint(name)
    with locked_at(path, f"Waiting for another torchship to finish with {name}"):
        yield


@contextmanager
def locked_at(path: Path, waiting: str) -> Iterator[None]:
    """Hold the lock file `path`, and say `waiting` if that takes long. A crash releases it."""
    import filelock

    lock = filelock.FileLock(path)
    for attempt in itertools.count():
        with suppress(filelock.Timeout):
            lock.acquire(timeout=_LOCK_WAIT)
            break
        interruption.check()
        if attempt == _QUIET_LOCK_WAITS:
            report.info(waiting)
    try:
        yield
    finally:
        lock.release()


def free_space(path: Path) -> int:
    return shutil.disk_usage(_nearest_existing(path)).free


def require_space(path: Path, needed: int, purpose: str) -> None:
    if (free := free_space(path)) < needed:
        raise DiskFullError(
            f"{purpose} needs about {report.size(needed)} at {path}, "
            f"and only {report.size(free)} is free."
        )
