"""The files of a project, and which of them are code."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from torchship.core import cache
from torchship.project.facts import NATIVE_SUFFIXES

# Python is among them, since it may hold C++ for torch to compile at run time.
WITH_INCLUDES = NATIVE_SUFFIXES | {".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl", ".inc", ".py"}
_CODE = WITH_INCLUDES | {".sh", ".bash", ".bat", ".cmd", ".ps1", ".toml", ".cfg", ".ini", ".cmake"}
_PRODUCTS = ("build", "dist", "wheelhouse")
_OF_TOOLS = (".git", "node_modules", "__pycache__")
_OF_ENVIRONMENTS_AND_CACHES = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}
# A command may be run from any folder, even a home folder.
MOST_FILES = 50_000


def walk(
    top: Path, skipped: Collection[Path] = (), enters: Callable[[str], bool] = bool
) -> Iterator[Path]:
    """The files below `top`, also behind links, and outside environments and caches.

    `skipped` holds real paths, and `enters` is given each folder's name.
    """
    seen = {cache.root().resolve(), *skipped}
    for parent, folders, names in os.walk(top, followlinks=True):
        real = Path(os.path.realpath(parent))
        if real in seen or _OF_ENVIRONMENTS_AND_CACHES & {*names, *folders}:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(f for f in folders if f not in _OF_TOOLS and enters(f))
        yield from (Path(parent, name) for name in sorted(names) if real / name not in skipped)


def is_code(path: Path) -> bool:
    return path.suffix in _CODE


def code_files(project: Path) -> list[Path]:
    """The project's readable code files, without those that builds and tools leave."""
    found = walk(project, enters=lambda name: not name.startswith(".") and name not in _PRODUCTS)
    code = filter(is_code, itertools.islice(found, MOST_FILES))
    return [path for path in code if path.is_file() and os.access(path, os.R_OK)]
