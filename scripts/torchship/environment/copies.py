"""Gives an environment files of its own, so that what is done to them stays there.

Copying torch and a compiler takes seconds. So a short-lived environment is linked from the cache,
and before any of its programs runs each link is replaced: by a spare if there is one, else by a
copy. Spares are the files and whole folders that an earlier environment left untouched. Any write
moves a file's ctime, which no program can set back.
"""

from __future__ import annotations

import functools
import hashlib
import os
import shutil
import stat
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from torchship.core import cache, files, report

_SPARES = cache.Area("work/spares")
# Enough for two cells at once, each with a build and a test.
_KEPT_ENVIRONMENTS = 4
_LEDGER = "var/torchship/copies"
_CHUNK = 1 << 30
# The key of a file or link, given its path. An empty key rules out every folder above it.
_FileKey = Callable[[str, os.stat_result], str]


def is_short_lived(prefix: Path) -> bool:
    return prefix.is_relative_to(cache.WORK.folder())


def make_room(prefix: Path, needed: int) -> bool:
    """Whether a copy fits, if need be in the place of the spares."""
    if files.free_space(prefix) < needed:
        _drop_spares(keep=0)
    return files.free_space(prefix) >= needed


def _digest(text: str) -> str:
    return hashlib.blake2b(os.fsencode(text), digest_size=12).hexdigest()


def _state(status: os.stat_result) -> str:
    return f"{status.st_ino}-{status.st_ctime_ns}"


def _origin(packages: str, status: os.stat_result) -> str:
    """Tells one file of the cache from any other. Linking moves its ctime, so that is left out."""
    return f"{packages}-{status.st_ino}-{status.st_mtime_ns}-{status.st_size}-{status.st_mode}"


class _Tree:
    """A folder, whose key follows from all that it holds."""

    def __init__(self, path: str, file_key: _FileKey) -> None:
        self.path = path
        self.folders: list[_Tree] = []
        self.files: dict[str, str] = {}
        parts = {"": str(os.lstat(path).st_mode)}
        with os.scandir(path) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    self.folders.append(_Tree(entry.path, file_key))
                    parts[entry.name] = self.folders[-1].key
                elif entry.is_symlink():
                    parts[entry.name] = f"->{os.readlink(entry.path)}"
                else:
                    parts[entry.name] = file_key(entry.path, entry.stat())
                    if parts[entry.name]:
                        self.files[entry.path] = parts[entry.name]
        self.has_files: bool = bool(self.files) or any(each.has_files for each in self.folders)
        self.key: str = _digest(str(sorted(parts.items()))) if all(parts.values()) else ""


def copy_over(path: str, *, in_use: bool = False) -> None:
    """Replace a hard link by a copy, which shares its blocks on a disk that can do so."""
    partial = f"{path}.torchship-partial"
    with open(path, "rb", buffering=0) as source, open(partial, "wb", buffering=0) as target:
        status = os.fstat(source.fileno())
        left = status.st_size
        with suppress(OSError, AttributeError):
            while left and (sent := os.copy_file_range(source.fileno(), target.fileno(), _CHUNK)):
                left -= sent
        if left:
            with open(target.fileno(), "wb", closefd=False) as buffered:
                shutil.copyfileobj(source, buffered)
        os.chmod(target.fileno(), stat.S_IMODE(status.st_mode))
        os.utime(target.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))
    # Renaming over a file would make ext4 write the new one out at once.
    if not in_use:
        os.unlink(path)
    os.rename(partial, path)


def _spares() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for shelf in sorted(_SPARES.folder().glob("[0-9]*"), reverse=True):
        with suppress(OSError):
            for name in os.listdir(shelf):
                found.setdefault(name, []).append(f"{shelf}/{name}")
    return found


def separate(prefix: Path, folder: Path, packages: str) -> None:
    """Replace each hard link in `folder`, which is in the short-lived environment `prefix`.

    `packages` is a fingerprint of what was linked, since a disk uses an inode's number again.
    """
    linked: dict[str, str] = {}

    def file_key(path: str, status: os.stat_result) -> str:
        if status.st_nlink > 1:
            linked[path] = _origin(packages, status)
        return linked.get(path, "")

    tree, spares = _Tree(str(folder), file_key), _spares()
    lacking: list[str] = []
    # Removing the links takes time, so they go when the environment does.
    aside = prefix / f"{_LEDGER}-{time.time_ns()}"
    aside.mkdir(parents=True)

    def take(key: str, path: str) -> bool:
        while spares.get(key):
            taken = f"{aside}/{key}-{len(spares[key])}"
            # Of two environments that want one spare, only one can move it.
            with suppress(FileNotFoundError):
                os.rename(spares[key].pop(), taken)
                os.rename(path, f"{taken}-links")
                os.rename(taken, path)
                return True
        return False

    def fill(tree: _Tree) -> None:
        if tree.has_files and not take(tree.key, tree.path):
            lacking.extend(path for path, key in tree.files.items() if not take(key, path))
            for inner in tree.folders:
                fill(inner)

    fill(tree)
    needed = sum(os.lstat(path).st_size for path in lacking)
    if not make_room(prefix, needed):
        files.require_space(prefix, needed, "The environment's own copy of its packages")
    report.detail(f"Copying {len(lacking)} of {len(linked)} files; the others were spare")
    with ThreadPoolExecutor(2) as pool:
        halves = (lacking[::2], lacking[1::2])
        list(pool.map(lambda paths: list(map(copy_over, paths)), halves))
    with (prefix / _LEDGER).open("a") as ledger:
        ledger.writelines(f"{_state(os.lstat(path))} {key}\n" for path, key in linked.items())


def _drop_spares(keep: int) -> None:
    for shelf in sorted(_SPARES.folder().glob("[0-9]*"), reverse=True)[keep:]:
        # Moved first, so that nobody takes a folder that is half removed.
        with suppress(OSError), files.scratch("spares") as scratch:
            shelf.rename(scratch / "old")


def _shelve(tree: _Tree, shelf: Path) -> None:
    def put(path: str, key: str) -> None:
        if not os.path.lexists(target := f"{shelf}/{key}"):
            os.rename(path, target)

    if tree.has_files and tree.key:
        put(tree.path, tree.key)
    elif tree.has_files:
        for path, key in tree.files.items():
            put(path, key)
        for inner in tree.folders:
            _shelve(inner, shelf)


def _untouched(ledger: dict[str, str], _: str, status: os.stat_result) -> str:
    return ledger.get(_state(status), "")


def keep_spares(folder: Path) -> None:
    """Take what is untouched out of the environments in `folder`, which is about to be removed."""
    with suppress(OSError, ValueError):
        for path in list(folder.glob(f"*/{_LEDGER}")):
            prefix = folder / path.relative_to(folder).parts[0]
            ledger = dict(line.split() for line in path.read_text().splitlines())
            shelf = prefix / f"{_LEDGER}-spare"
            tops = [p for p in prefix.iterdir() if p.name != "var" and not p.is_symlink()]
            shelf.mkdir()
            for top in filter(Path.is_dir, tops):
                _shelve(_Tree(str(top), functools.partial(_untouched, ledger)), shelf)
            shelf.rename(_SPARES.folder() / str(time.time_ns()))
        for shelf in _SPARES.folder().iterdir():
            with suppress(OSError):
                shelf.rmdir()
        _drop_spares(keep=_KEPT_ENVIRONMENTS)
