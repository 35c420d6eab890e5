"""The `cache` command."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from torchship.core import cache, report
from torchship.core.errors import BadInputError, nearest
from torchship.core.options import Outputs
from torchship.pipeline.commands import CacheOptions

DAY = 24 * 3600


def _statuses(path: Path) -> Iterator[os.stat_result]:
    """Of files only: listing a folder, as this does, changes its access time."""
    if path.is_symlink() or not path.is_dir():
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


def _last_use(path: Path) -> float:
    # Linking a file into an environment changes its ctime.
    times = (max(each.st_mtime, each.st_atime, each.st_ctime) for each in _statuses(path))
    return max(times, default=path.lstat().st_mtime)


def _prune(folder: Path, globs: Iterable[str], days: int) -> None:
    # Another command may be working in a young scratch folder.
    cutoff = time.time() - max(days, folder.name == cache.WORK.name) * DAY
    for glob in globs:
        for entry in (
            [folder] if glob == "." else [p for p in folder.glob(glob) if p.name[0] != "."]
        ):
            if _last_use(entry) <= cutoff:
                if entry.is_dir() and not entry.is_symlink():
                    shutil.rmtree(entry, ignore_errors=True)
                else:
                    entry.unlink(missing_ok=True)


def show_and_prune(options: CacheOptions) -> Outputs:
    root, parts = cache.root(), {part.name: part for part in cache.PARTS}
    if name := next((name for name in options.only if name not in parts), None):
        raise BadInputError(f"The cache has no part {name!r}.", fix=nearest(name, parts))
    chosen = [name for name in options.only or parts if parts[name].is_ours]
    before = {name: _size(root / name) for name in chosen}
    sizes = dict(before)
    if options.prune:
        for name in chosen:
            _prune(root / name, parts[name].entries, options.older_than)
            sizes[name] = _size(root / name) if (root / name).exists() else 0
    rows = [
        (name, report.size(size), report.size(before[name] - size), parts[name].holds)
        for name, size in sizes.items()
    ]
    total = report.size(sum(sizes.values()))
    report.table(f"{root}: {total}", ("Part", "Size", "Freed", "Holds"), rows)
    return {"cache-dir": root, "sizes": sizes}
