"""The settings that every command takes.

They live in the process environment, so a torchship started by a user's script inherits them.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

CACHE_DIR_VARIABLE = "TORCHSHIP_CACHE_DIR"
OFFLINE_VARIABLE = "TORCHSHIP_OFFLINE"
VERBOSE_VARIABLE = "TORCHSHIP_VERBOSE"
PLAIN_HTTP_VARIABLE = "TORCHSHIP_ALLOW_PLAIN_HTTP"


def apply(
    *, cache_dir: Path | None, offline: bool, verbose: bool, plain_http_hosts: Sequence[str]
) -> None:
    if plain_http_hosts:
        os.environ[PLAIN_HTTP_VARIABLE] = ",".join(plain_http_hosts)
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


def plain_http_hosts() -> list[str]:
    return os.environ.get(PLAIN_HTTP_VARIABLE, "").lower().split(",")


def in_ci() -> bool:
    return os.environ.get("CI", "").lower() not in ("", "0", "false")
