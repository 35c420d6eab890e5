"""Where a build looks for compiled objects, and where it leaves them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar
from urllib.parse import quote

from torchship.compile_cache.model import ObjectStore
from torchship.compile_cache.options import ObjectOptions
from torchship.core import cache, files, github, report, settings, stored
from torchship.model.shard import CompileShard

_MARKER = "torchship-objects.json"
_READ_ONLY = "read-only=true"


@dataclass(frozen=True)
class _Share:
    """Marks a folder of objects. Those of a proposed change serve only proposed changes."""

    FORMAT: ClassVar[int] = 1

    proposed: bool


def _is_proposed() -> bool:
    event = github.event()
    return bool(event and event.is_proposal)


def _own(folder: Path, shard: CompileShard | None) -> Path:
    """The build's own folder in `folder`, made and marked."""
    proposed = _is_proposed()
    name = f"shard-{shard.number}-of-{shard.count}" if shard else "build"
    own = folder.absolute() / (f"proposed-{name}" if proposed else name)
    files.require_writable_folder(own)
    stored.write(own / _MARKER, _Share(proposed))
    return own


def set_apart(folder: Path, shard: CompileShard) -> None:
    """Move what the shard has compiled so far to the folder that other builds get too."""
    own = _own(folder, shard)
    files.remove_tree(common := own.with_name("common") / own.name)
    common.parent.mkdir(exist_ok=True)
    own.rename(common)
    _own(folder, shard)


def _shares(folder: Path, shard: CompileShard | None) -> list[str]:
    """The build's own folder in `folder`, and then all others there, at any depth."""
    proposed, own = _is_proposed(), _own(folder, shard)
    remotes = [f"file:{quote(str(own))}"]
    for other in sorted({marker.parent for marker in folder.absolute().rglob(_MARKER)} - {own}):
        if not (share := stored.recall(_Share, other / _MARKER)):
            report.warning(f"The objects in {other} are damaged, so they are compiled again.")
        elif share.proposed and not proposed:
            report.warning(f"The objects in {other} are a pull request's, so they are not used.")
        else:
            remotes.append(f"file:{quote(str(other))} {_READ_ONLY}")
    return remotes


@contextmanager
def store(
    options: ObjectOptions, scratch: Path, *, cached: bool, shard: CompileShard | None
) -> Iterator[ObjectStore]:
    """The store of one build, with its remotes reachable while the block runs.

    `scratch` lasts as long as the builds that may share objects with this one.

    With caching off, a build still goes through ccache, and so gives the very same bytes.
    """
    scratch.mkdir(exist_ok=True)
    with ExitStack() as stack:
        remotes = _shares(options.objects_dir, shard) if options.objects_dir else []
        url, attributes = options.remote
        if url and cached and not settings.offline():
            from torchship.compile_cache import remote

            writes = not _is_proposed()
            reached = remote.reached(url, options.compiler_cache_password, writes=writes)
            limits = [] if writes else [_READ_ONLY]
            remotes.append(" ".join([stack.enter_context(reached), *attributes, *limits]))
        yield ObjectStore(
            local=cache.COMPILED.folder() if cached else scratch / "ccache",
            lock_dir=scratch,
            remotes=remotes,
            exports_hits=shard is not None,
        )
