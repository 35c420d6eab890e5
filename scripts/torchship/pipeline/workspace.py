"""The folder that holds one cell's environments while it is made."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from torchship import platforms
from torchship.core import cache, files, interruption
from torchship.environment import copies


def _discard(folder: Path) -> None:
    """Removing an environment takes seconds, and nobody need wait for it."""
    with suppress(OSError):
        trash = cache.TRASH.folder()
        folder.rename(trash / uuid.uuid4().hex)
        # All of it, since the end of a job or a container may have cut an earlier removal short.
        platforms.host().remove_later(list(trash.glob("[0-9a-f]" * 32)))


@contextmanager
def workspace() -> Iterator[Path]:
    """On the cache's disk, where the spares are. Compilers cannot work under a space, though."""
    if any(character.isspace() for character in str(cache.root())):
        with files.temporary("torchship-") as path:
            yield path
    else:
        with files.scratch("cell") as path, interruption.always(lambda: _discard(path)):
            try:
                yield path
            finally:
                interruption.check()
                copies.keep_spares(path)
