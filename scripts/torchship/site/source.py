"""Reads a folder of built pages, without ever writing to it."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from torchship.branch import paths
from torchship.core.errors import BadInputError

FILE_COUNT_LIMIT = 1_000_000
FIX = "Build the docs first, and name the folder that holds index.html."


@dataclass(frozen=True, slots=True)
class File:
    location: str
    size: int

    def read(self) -> bytes:
        with open(self.location, "rb", buffering=0) as file:
            return file.read()


def _follow(link: str, root: str) -> str:
    target = os.path.realpath(link)
    if not Path(target).is_relative_to(root):
        raise BadInputError(
            f"The symlink {link} leaves the folder: it leads to {target}.",
            fix="Copy what it leads to into the folder, or remove the link.",
        )
    if not os.path.exists(target):
        raise BadInputError(f"The symlink {link} leads nowhere.", fix="Remove the link.")
    return target


def _check_name(entry: os.DirEntry[str]) -> None:
    if paths.is_git_name(entry.name):
        raise BadInputError(
            f"{entry.path} cannot be deployed: it would publish a git repository.",
            fix="Name the folder of built pages, not a checkout, or remove it from that folder.",
        )
    if not entry.name.isascii() and any("\ud800" <= char <= "\udfff" for char in entry.name):
        raise BadInputError(f"The name {entry.path!r} is not UTF-8.", fix="Rename the file.")


def walk(folder: Path) -> dict[str, File]:
    """Every file by its path in the site. A symlink stands for what it leads to."""
    root = os.path.realpath(folder)
    found: dict[str, File] = {}
    pending: list[tuple[str, tuple[str, ...]]] = [("", (root,))]
    seen = 0
    while pending:
        prefix, chain = pending.pop()
        with os.scandir(chain[-1]) as listing:
            entries = list(listing)
        seen += len(entries)
        if seen > FILE_COUNT_LIMIT or len(chain) > paths.DEPTH_LIMIT:
            raise BadInputError(
                f"{root} holds more than {FILE_COUNT_LIMIT:,} files, or folders more than "
                f"{paths.DEPTH_LIMIT} deep.",
                fix="Check that it is the folder of built pages.",
            )
        for entry in entries:
            _check_name(entry)
            location = _follow(entry.path, root) if entry.is_symlink() else entry.path
            if entry.is_file():
                found[prefix + entry.name] = File(location, entry.stat().st_size)
            elif not entry.is_dir():
                raise BadInputError(f"{entry.path} is not a file or a folder.", fix="Remove it.")
            elif location in chain:
                raise BadInputError(f"The symlink {entry.path} is a loop.", fix="Remove the link.")
            else:
                pending.append((f"{prefix}{entry.name}/", (*chain, location)))
    return found


def scan(folder: Path) -> dict[str, File]:
    """The files of a site that is to be deployed."""
    if not folder.is_dir():
        problem = "is not a folder" if folder.exists() else "does not exist"
        raise BadInputError(f"{folder} {problem}.", fix=FIX)
    return dict(sorted(walk(folder).items()))
