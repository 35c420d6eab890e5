"""Scratch folders that are large enough for an environment, and slow to remove."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from torchship import platforms
from torchship.core import cache, files, interruption


def _discard(path: Path) -> None:
    with suppress(OSError):
        trash = cache.TRASH.folder()
        if any(path.iterdir()):
            path.rename(trash / uuid.uuid4().hex)
            # All of it, since the end of a job may have cut an earlier removal short.
            platforms.host().remove_later(list(trash.glob("[0-9a-f]" * 32)))


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder in which compilers can work. In the cache, it is removed in the background."""
    if any(character.isspace() for character in str(cache.root())):
        with files.temporary("torchship-") as path:
            yield path
    else:
        with files.scratch("cell") as path, interruption.always(lambda: _discard(path)):
            yield path
