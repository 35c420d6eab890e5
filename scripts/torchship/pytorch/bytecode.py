"""Carries the bytecode of torch's first import into later environments.

Compiling takes most of that import's time. Python checks each file against its source, so one
that does not fit is only compiled again.
"""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from pathlib import Path

from torchship.core import files, settings
from torchship.environment.prefix import Environment

_PACKAGES = ("torch", "torchgen")


def _store(environment: Environment, stamp: str) -> Path:
    """It lies in uv's cache, because it fits only the files that uv unpacked there."""
    return settings.cache_dir("uv", "torchship") / f"{stamp}-{environment.python_version.abi_tag}"


def _link(source: Path, target: Path) -> None:
    for package in _PACKAGES:
        for folder, subfolders, names in os.walk(source / package):
            subfolders[:] = [name for name in subfolders if name != "include"]
            if os.path.basename(folder) == "__pycache__":
                mirror = target / os.path.relpath(folder, source)
                mirror.mkdir(parents=True, exist_ok=True)
                for name in names:
                    with suppress(FileExistsError):
                        os.link(os.path.join(folder, name), mirror / name)


def keep(environment: Environment, stamp: str) -> None:
    store = _store(environment, stamp)
    # Links cannot cross disks, and then each environment compiles its own.
    with files.locked(str(store)), suppress(OSError):
        shutil.rmtree(store, ignore_errors=True)
        _link(environment.site_packages, store)


def restore(environment: Environment, stamp: str) -> None:
    with suppress(OSError):
        _link(_store(environment, stamp), environment.site_packages)
