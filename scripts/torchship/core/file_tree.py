"""Lists the files of a project's folder, whether git knows of them or not."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from pathlib import Path


def is_environment(folder: Path) -> bool:
    """Whether it is a virtual or a conda environment."""
    return any(os.path.exists(folder / sign) for sign in ("pyvenv.cfg", "conda-meta"))


def walk(top: Path, skips: Callable[[Path], bool], *, folder_links: bool = False) -> Iterator[Path]:
    """The files below `top` in a fixed order, outside `.git` and the folders that `skips` names.

    A link to a folder is never entered. With `folder_links`, it is listed like a file.
    """
    for parent, folders, names in os.walk(top):
        here = Path(parent)
        links = [name for name in folders if os.path.islink(here / name)]
        inner = (name for name in sorted(folders) if name != ".git" and name not in links)
        folders[:] = [name for name in inner if not skips(here / name)]
        yield from (here / name for name in sorted(names + links if folder_links else names))
