"""The folder that holds one cell's environments while it is made."""

from __future__ import annotations

import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from torchship import platforms
from torchship.core import cache, files
from torchship.core.errors import TorchshipError


def _discard(folder: Path) -> None:
    """Removing an environment takes seconds, and nobody need wait for it."""
    trash = cache.TRASH.folder()
    with suppress(OSError, TorchshipError):
        folder.rename(trash / uuid.uuid4().hex)
        # All of it, since the end of a job or a container may have cut an earlier removal short.
        platforms.host().remove_later(list(trash.iterdir()))


@contextmanager
def workspace() -> Iterator[Path]:
    """On the cache's disk, where packages link. Compilers cannot work under a space, though."""
    if any(character.isspace() for character in str(cache.root())):
        with tempfile.TemporaryDirectory(prefix="torchship-", ignore_cleanup_errors=True) as folder:
            yield Path(folder)
    else:
        with files.scratch("cell") as path:
            try:
                yield path
            finally:
                _discard(path)
