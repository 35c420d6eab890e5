"""Checks the cached packages that an older torchship linked, and a build may have edited."""

from __future__ import annotations

import base64
import csv
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from torchship.core import files
from torchship.environment import copies


def is_intact(hashes: Iterable[tuple[Path, str]]) -> bool:
    """Whether each file has its SHA-256. Afterwards no environment shares those that do."""
    try:
        for path, sha256 in hashes:
            if path.stat().st_nlink > 1:
                copies.copy_over(str(path), in_use=True)
            if sha256 and files.sha256(path) != sha256:
                return False
    except (OSError, ValueError, csv.Error):
        return False
    return True


def _recorded(record: Path) -> Iterator[tuple[Path, str]]:
    root = record.parents[1]
    for name, digest, *_ in filter(None, csv.reader(record.read_text("utf-8").splitlines())):
        kind, _, value = digest.partition("=")
        path = Path(os.path.normpath(root / name))
        if path.is_relative_to(root):
            yield path, base64.urlsafe_b64decode(f"{value}==").hex() if kind == "sha256" else ""


def edited_wheels(store: Path) -> list[str]:
    """The projects in uv's cache whose unpacked files are not those of their wheel."""
    records = store.glob("archive-v*/*/*.dist-info/RECORD")
    edited = (record for record in records if not is_intact(_recorded(record)))
    return sorted({record.parent.name.partition("-")[0] for record in edited})
