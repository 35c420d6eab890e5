"""Finds the empty objects of a shard, in whatever they were linked into."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from torchship.compile_cache.guest.compiling.survey import MARK
from torchship.core.errors import RefusedError
from torchship.wheelfile.archive import Wheel
from torchship.wheelfile.findings import some

# Shards run only on Linux.
_BINARIES = (b"\x7fELF", b"!<arch>")


def _is_marked(chunks: Iterable[bytes]) -> bool:
    end = b""
    for chunk in chunks:
        if not end and not chunk.startswith(_BINARIES):
            return False
        if MARK.encode() in end + chunk:
            return True
        end = chunk[-len(MARK) :]
    return False


def is_in(path: Path) -> bool:
    """Whether this object, library or program holds one."""
    with path.open("rb") as file:
        return _is_marked(iter(partial(file.read, 1 << 20), b""))


def refuse(path: Path) -> None:
    """Raise if this wheel holds an empty object.

    A build may keep what it made in a place of its own, which no shard can clean.
    """
    with Wheel(path) as wheel:
        binaries = (m for m in wheel.members if not m.endswith((".py", ".h", ".hpp", "/")))
        marked = [member for member in binaries if _is_marked(wheel.chunks(member))]
    if marked:
        raise RefusedError(
            f"A shard's empty objects were linked into {some(marked)}.",
            details=["The project's build kept them, and did not compile their sources again."],
            fix="Remove what the build keeps between runs, and set compile-shards to 0.",
        )
