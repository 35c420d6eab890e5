"""The settings that every command takes.

They live in the process environment, so a torchship started by a user's script inherits them.
"""

from __future__ import annotations

import os
from pathlib import Path

CACHE_DIR_VARIABLE = "TORCHSHIP_CACHE_DIR"
OFFLINE_VARIABLE = "TORCHSHIP_OFFLINE"
VERBOSE_VARIABLE = "TORCHSHIP_VERBOSE"


def apply(*, cache_dir: Path | None, offline: bool, verbose: bool) -> None:
    if cache_dir is not None:
        os.environ[CACHE_DIR_VARIABLE] = str(cache_dir.absolute())
    for name, enabled in ((OFFLINE_VARIABLE, offline), (VERBOSE_VARIABLE, verbose)):
        if enabled:
            os.environ[name] = "1"
        else:
            os.environ.pop(name, None)


def offline() -> bool:
    return os.environ.get(OFFLINE_VARIABLE) == "1"


def verbose() -> bool:
    return os.environ.get(VERBOSE_VARIABLE) == "1"


def in_ci() -> bool:
    return os.environ.get("CI", "").lower() not in ("", "0", "false")
