"""The `cache` command."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from torchship.core import report, settings
from torchship.core.errors import BadInputError, nearest
from torchship.core.options import Outputs
from torchship.pipeline.commands import CacheOptions

DAY = 24 * 3600


@dataclass(frozen=True)
class Part:
    """`entries` are globs of what can be removed on its own. Named environments have none."""

    holds: str
    entries: tuple[str, ...]


PARTS = {
    "bytecode": Part("torch's compiled Python files", ("*",)),
    "ccache": Part("compiler output", ("?/?/*",)),
    "conda": Part("conda packages and solves", ("packages/*/", "repodata/*", "solves/*", "tool-*")),
    "uv": Part("Python packages, torch among them", (".",)),
    "torch": Part("index pages, symbol lists and builds of torch", ("*/*",)),
    "verified": Part("checks that passed", ("*",)),
    "work": Part("scratch folders of running or killed commands", ("*",)),
    "envs": Part("named environments, never pruned", ()),
    "launcher": Part("torchship's own environments, never pruned", ()),
}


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
    cutoff = time.time() - max(days, folder.name == "work") * DAY
    for glob in globs:
        for entry in (
            [folder] if glob == "." else [p for p in folder.glob(glob) if p.name[0] != "."]
        ):
            if _last_use(entry) <= cutoff:
                if entry.is_dir() and not entry.is_symlink():
                    shutil.rmtree(entry, ignore_errors=True)
                else:
                    entry.unlink(missing_ok=True)


def cache(options: CacheOptions) -> Outputs:
    root = settings.cache_root()
    for name in set(options.only) - set(PARTS):
        raise BadInputError(f"The cache has no part {name!r}.", fix=nearest(name, PARTS))
    chosen = [name for name in options.only or PARTS if settings.is_ours(root / name)]
    before = {name: _size(root / name) for name in chosen}
    sizes = dict(before)
    if options.prune:
        for name in chosen:
            _prune(root / name, PARTS[name].entries, options.older_than)
            sizes[name] = _size(root / name) if (root / name).exists() else 0
    rows = [
        (name, report.size(size), report.size(before[name] - size), PARTS[name].holds)
        for name, size in sizes.items()
    ]
    total = report.size(sum(sizes.values()))
    report.table(f"{root}: {total}", ("Part", "Size", "Freed", "Holds"), rows)
    return {"cache-dir": root, "sizes": sizes}
