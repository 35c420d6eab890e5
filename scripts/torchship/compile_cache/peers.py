"""Divides the files that builds for several torches or CUDAs have in common among those builds."""

from __future__ import annotations

import re
import zlib
from collections.abc import Mapping

from torchship.compile_cache.guest.compiling.precompile import without_files
from torchship.compile_cache.model import Deferred
from torchship.core import process
from torchship.model.shard import CompileShard

_HEADERS = {
    "torch": re.compile(r"/torch/include/|/include/(ATen|c10|torch)/"),
    "cuda": re.compile(r"/(cuda[\d.-]*|nvidia|targets)/(\S*/)?include/"),
}


def _unread(call: Deferred) -> str:
    """Whose headers the compile does not read, as a key of `peers`."""
    argv, variables = call.command(())
    listed = process.capture([*without_files(list(argv)), "-M"], env=variables, cwd=call.cwd)
    unread = (name for name, paths in _HEADERS.items() if not paths.search(listed.stdout))
    return "" if listed.returncode else " ".join(unread)


def is_ours(call: Deferred, peers: Mapping[str, CompileShard]) -> bool | None:
    """Whether this build compiles the file for its peers too, or leaves it to one of them.

    None if it has the file in common with no other. Every build comes to the same division.
    """
    place = peers.get(_unread(call)) if peers else None
    if not place or place.count == 1:
        return None
    return zlib.crc32(call.object.encode(errors="replace")) % place.count == place.number - 1
