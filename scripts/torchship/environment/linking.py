"""Hard links from an environment into the cache, and the watch over the linked files.

Builds edit headers and modules, so those are copies. The large files are binaries. They are nearly
all of the size and hardly ever edited, so they stay linked, and an edited one is fetched again.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from torchship.core import cache, files, stored, threads
from torchship.environment.prefix import Environment

LARGE = 2 << 20
# The name of a temporary environment that is to be a whole copy.
WHOLE_COPY = "copy"
_FILES_AT_A_TIME = 500
_READ = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_WRITE = _READ | os.O_WRONLY | os.O_CREAT | os.O_TRUNC
_File = tuple[str, os.stat_result]


def links_everything() -> bool:
    """Whether the cache's owner trusts every build to leave installed files alone."""
    return (cache.root() / cache.ALLOW_LINKS).exists()


def _can_link(source: Path, target: Path) -> bool:
    """Whether a link works. Two mounts of one disk share their device number, and no link."""
    target.mkdir(parents=True, exist_ok=True)
    with files.temporary(".link-", source) as here, files.temporary(".link-", target) as there:
        (here / "file").touch()
        with suppress(OSError):
            (there / "file").hardlink_to(here / "file")
        return (there / "file").exists()


def choose(store: Path, prefix: Path, size: int, fetched: int, purpose: str) -> bool:
    """Whether to link `size` bytes from `store`, which first grows by `fetched`, or to copy them.

    An environment that lasts gets copies if they fit, since nobody would see a later edit.
    """
    is_temporary = prefix.is_relative_to(cache.WORK.folder()) and prefix.name != WHOLE_COPY
    is_brief = cache.is_throwaway() or is_temporary
    wanted = is_brief or links_everything() or files.free_space(prefix) < size + fetched
    linked = wanted and _can_link(store, prefix)
    files.require_space(prefix, size // 4 if linked else size, purpose)
    return linked


def _linked(paths: Iterable[str]) -> Iterator[_File]:
    """The files that have another name too. Bytecode is left out, as Python never edits it."""
    for path in paths:
        with suppress(FileNotFoundError):
            status = os.lstat(path)
            if status.st_nlink > 1 and stat.S_ISREG(status.st_mode) and not path.endswith(".pyc"):
                yield path, status


def _copy_in_place(linked: Sequence[_File]) -> None:
    """Replace each link by a copy, in a third of the time that shutil.copy2 takes."""
    for path, status in linked:
        partial = f"{path}.partial"
        source = os.open(path, _READ)
        content = os.read(source, status.st_size)
        os.close(source)
        copy = os.open(partial, _WRITE, status.st_mode)
        while content:
            content = content[os.write(copy, content) :]
        os.close(copy)
        if path.endswith(".py"):
            # Bytecode is valid for its source's date.
            os.utime(partial, ns=(status.st_atime_ns, status.st_mtime_ns))
        # ext4 writes a file to the disk at once when it is renamed over another.
        os.unlink(path)
        os.rename(partial, path)


def _state(status: os.stat_result) -> str:
    """What an edit changes. Not the ctime, which every new link moves too."""
    return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}"


def _notes(prefix: Path) -> Path:
    return Environment(prefix).state_dir / "linked.json"


def _noted(prefix: Path) -> dict[str, str]:
    return stored.recall(dict[str, str], _notes(prefix)) or {}


def copy_small_files(prefix: Path, paths: Iterable[str]) -> list[str]:
    """Make the small ones of these files the environment's own, and return the large ones."""
    if links_everything():
        return []
    linked = list(_linked(paths))
    small = [each for each in linked if each[1].st_size < LARGE]
    batches = (small[n : n + _FILES_AT_A_TIME] for n in range(0, len(small), _FILES_AT_A_TIME))
    threads.each(_copy_in_place, batches, workers=min(4, os.cpu_count() or 1))
    large = {path: _state(status) for path, status in linked if status.st_size >= LARGE}
    stored.write(_notes(prefix), _noted(prefix) | large)
    return list(large)


def edited_in(prefix: Path) -> list[str]:
    """The linked files that were changed in place, here or through another link."""
    found = []
    for path, state in _noted(prefix).items():
        with suppress(OSError):
            status = os.lstat(path)
            if state.startswith(f"{status.st_ino}-") and state != _state(status):
                found.append(files.relative(path, prefix))
    return found


def watch(paths: Sequence[str]) -> None:
    """Keep a link to each file, named after its state, so that an edit shows even after a crash."""
    folder = cache.UV_WATCHED.folder()
    for path in paths:
        with suppress(FileExistsError):
            os.link(path, folder / _state(os.lstat(path)))


def _watched() -> Iterator[tuple[Path, os.stat_result]]:
    for link in cache.UV_WATCHED.folder().iterdir():
        with suppress(FileNotFoundError):
            yield link, link.lstat()


def unwatch_removed() -> None:
    """Remove the watch's links to files that have gone, which would keep them on the disk."""
    for link, status in _watched():
        if status.st_nlink == 1:
            link.unlink(missing_ok=True)


def edited_in_cache() -> dict[int, Path]:
    """The watch's link to each edited file, by inode."""
    return {status.st_ino: link for link, status in _watched() if link.name != _state(status)}
