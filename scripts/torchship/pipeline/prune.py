"""Pruning the cache: the `cache` command, and the size limit."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from torchship.core import cache, files, report, settings
from torchship.core.errors import BadInputError, nearest
from torchship.core.options import Outputs
from torchship.environment import installer, linking
from torchship.pipeline.commands import CacheOptions

DAY = 24 * 3600
# A smaller entry of `work` is a note, such as the state of a bisect.
_SCRATCH_SIZE = 10**6


def _statuses(path: Path) -> Iterator[os.stat_result]:
    """The status of each file, and of no folder: listing one changes its access time."""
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
    """The paths in a part of the cache.

    Each list stays or goes as one. The marker stays, or the part would be lost from sight.
    """
    if glob == ".":
        return [[path for path in folder.iterdir() if path.name != cache.MARKER]]
    inside = folder.resolve()
    return [
        [path]
        for path in folder.glob(glob)
        if path.name != cache.MARKER and path.parent.resolve().is_relative_to(inside)
        if not cache.is_occupied(path)
    ]


def _remove(paths: Sequence[Path], folder: Path) -> None:
    """Remove the paths.

    They are moved away first, so that a prune that is cut short leaves no half of a package.
    """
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
                if any(map(cache.is_orphan, entry)) or _last_use(entry) <= cutoff:
                    _remove(entry, folder)


def remove_orphans() -> None:
    """Remove the environments of `dev` whose checkouts are gone."""
    folder = cache.locate(cache.DEV_ENVIRONMENTS.name)
    if cache.locate(f"dev/{cache.MARKER}").exists():
        _remove([path for (path,) in _entries(folder, "*") if cache.is_orphan(path)], folder.parent)


def _may_have_grown(measured: Path) -> bool:
    """Whether a day has passed since the last measuring, or something large came."""
    areas = (cache.CONDA_PACKAGES, cache.UV_RECEIPTS, cache.DEV_ENVIRONMENTS)
    places = (cache.locate(area.name) for area in areas)
    changes = [each.stat().st_mtime for each in places if each.exists()]
    last = measured.stat().st_mtime if measured.exists() else 0
    return bool(changes) and (max(changes) > last or time.time() - last > DAY)


def _is_spare(part: cache.Part, path: Path, size: int) -> bool:
    """Whether the size limit counts this entry, and may remove it."""
    if part.name != cache.WORK.name:
        return True
    return size >= _SCRATCH_SIZE and path.stat().st_mtime < time.time() - DAY


def _shrink(limit: int) -> bool:
    """Remove what was used longest ago. False if a running command was in the way."""
    parts = [part for part in cache.PARTS if part.entries and part.is_ours]
    sizes = {
        (part, path): size
        for part in parts
        for glob in part.pieces or part.entries
        for (path,) in _entries(part.path, glob)
        if _is_spare(part, path, size := _size(path))
    }
    if (excess := sum(sizes.values()) - limit) <= 0:
        return True
    cache.let_go()
    freed = 0
    with ExitStack() as stack:
        free = [part for part in parts if stack.enter_context(part.alone())]
        unused = (each for each in sizes if each[0] in free)
        doomed = []
        for part, path in sorted(unused, key=lambda each: _last_use([each[1]])):
            if freed < excess:
                doomed.append((part, path))
                freed += sizes[part, path]
        installer.forget_unpacked([path for _, path in doomed])
        for part, path in doomed:
            _remove([path], part.path)
    if freed:
        installer.forget_receipts()
        linking.unwatch_removed()
        report.info(f"Removed {report.size(freed)} from the cache, to keep it within cache-limit")
    return freed >= excess or free == parts


def keep_within(limit: int) -> None:
    """Hold the cache to `limit` bytes, once a command has finished with it."""
    measured = cache.locate(cache.LOCKS.name) / "size-measured"
    # The command's own result stands, whatever happens here.
    with suppress(OSError):
        # Offline, what is removed could not be fetched again.
        if cache.is_throwaway() or settings.offline():
            return
        if _may_have_grown(measured):
            remove_orphans()
            if _shrink(limit):
                files.write_text(measured, "")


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
