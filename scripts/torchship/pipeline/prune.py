"""The `cache` command."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from torchship.core import cache, files, report
from torchship.core.errors import BadInputError, nearest
from torchship.core.options import Outputs
from torchship.pipeline.commands import CacheOptions

DAY = 24 * 3600


def _statuses(path: Path) -> Iterator[os.stat_result]:
    """Of files only: listing a folder, as this does, changes its access time."""
    if path.is_symlink() or not path.is_dir():
        with suppress(FileNotFoundError):
            yield path.lstat()
        return
    for parent, _, names in os.walk(path):
        for name in names:
            try:
                yield os.lstat(os.path.join(parent, name))
            except FileNotFoundError:
                continue


def _size(path: Path) -> int:
    return sum({each.st_ino: each.st_size for each in _statuses(path)}.values())


def _last_use(paths: Sequence[Path]) -> float:
    # Linking a file into an environment changes its ctime.
    statuses = (each for path in paths for each in _statuses(path))
    if times := [max(each.st_mtime, each.st_atime, each.st_ctime) for each in statuses]:
        return max(times)
    with suppress(FileNotFoundError):
        return max((path.lstat().st_mtime for path in paths), default=0)
    return 0


def _entries(folder: Path, glob: str) -> list[list[Path]]:
    """Each list stays or goes as one. The marker stays, or the part would be lost from sight."""
    if glob == ".":
        return [[path for path in folder.iterdir() if path.name != cache.MARKER]]
    inside = folder.resolve()
    return [
        [path]
        for path in folder.glob(glob)
        if path.name != cache.MARKER and path.parent.resolve().is_relative_to(inside)
    ]


def _remove(paths: Sequence[Path], folder: Path) -> None:
    """They are moved away first, so that a prune that is cut short leaves no half of a package."""
    doomed = files.partial_in(folder)
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            doomed.mkdir(exist_ok=True)
            with suppress(FileNotFoundError):
                shutil.move(path, doomed / path.name)
        else:
            path.unlink(missing_ok=True)
    shutil.rmtree(doomed, ignore_errors=True)


def _prune(part: cache.Part, days: int) -> None:
    folder = part.path
    # An earlier release takes no lock, and may be working in a young scratch folder.
    cutoff = time.time() - max(days, part.name == cache.WORK.name) * DAY
    with part.alone() as free:
        if not free:
            report.warning(
                f"{part.name} was not pruned, because a running torchship uses it. "
                "Prune again once that has ended."
            )
            return
        _remove(list(folder.glob(files.PARTIAL)), folder)
        for glob in part.entries:
            for entry in _entries(folder, glob):
                if _last_use(entry) <= cutoff:
                    _remove(entry, folder)


def show_and_prune(options: CacheOptions) -> Outputs:
    root, parts = cache.root(), {part.name: part for part in cache.PARTS}
    if name := next((name for name in options.only if name not in parts), None):
        raise BadInputError(f"The cache has no part {name!r}.", fix=nearest(name, parts))
    chosen = [name for name in options.only or parts if parts[name].is_ours]
    for name in options.only or parts:
        if (root / name).exists() and not os.path.exists(root / name / cache.MARKER):
            report.info(f"{root / name} is left alone, since torchship did not make it")
    before = {name: _size(parts[name].path.resolve()) for name in chosen}
    sizes = dict(before)
    for name in chosen:
        if options.prune and parts[name].entries:
            _prune(parts[name], options.older_than)
            sizes[name] = _size(parts[name].path.resolve())
    rows = [
        (name, report.size(size), report.size(before[name] - size), parts[name].holds)
        for name, size in sizes.items()
    ]
    total = report.size(sum(sizes.values()))
    report.table(f"{root}: {total}", ("Part", "Size", "Freed", "Holds"), rows)
    return {"cache-dir": root, "sizes": sizes}
