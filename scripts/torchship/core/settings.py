"""The settings that every command takes.

They live in the process environment, so a torchship started by a user's script inherits them.
"""

from __future__ import annotations

import os
from pathlib import Path

CACHE_DIR_VARIABLE = "TORCHSHIP_CACHE_DIR"
OFFLINE_VARIABLE = "TORCHSHIP_OFFLINE"
VERBOSE_VARIABLE = "TORCHSHIP_VERBOSE"
_MARKER = ".made-by-torchship"


def apply(*, cache_dir: Path | None, offline: bool, verbose: bool) -> None:
    if cache_dir is not None:
        os.environ[CACHE_DIR_VARIABLE] = str(cache_dir.absolute())
    for name, enabled in ((OFFLINE_VARIABLE, offline), (VERBOSE_VARIABLE, verbose)):
        if enabled:
            os.environ[name] = "1"
        else:
            os.environ.pop(name, None)


def cache_root() -> Path:
    if given := os.environ.get(CACHE_DIR_VARIABLE):
        return Path(given).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "torchship"


def is_ours(part: Path) -> bool:
    """The cache's folder may also hold another tool's `ccache`, which is not ours to prune."""
    return (part / _MARKER).exists()


def cache_dir(part: str, *inner: str) -> Path:
    """A folder of the cache, created on first use."""
    top = cache_root() / part
    if not top.exists():
        top.mkdir(parents=True, exist_ok=True)
        (top / _MARKER).touch()
    folder = top.joinpath(*inner)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def offline() -> bool:
    return os.environ.get(OFFLINE_VARIABLE) == "1"


def verbose() -> bool:
    return os.environ.get(VERBOSE_VARIABLE) == "1"


def in_ci() -> bool:
    return os.environ.get("CI", "").lower() not in ("", "0", "false")
