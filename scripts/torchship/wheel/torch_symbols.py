"""A torch's symbols, remembered, and those of a wheel's needs that are not among them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from torchship import __version__
from torchship.core import cache, files, stored
from torchship.platforms.interfaces import BinaryFormat
from torchship.wheelfile.contents import Contents
from torchship.wheelfile.torch_use import TorchExports, TorchUse


def remembered(digest: str, read: Callable[[], TorchExports]) -> TorchExports:
    """A torch's symbols, from the cache or else from `read`.

    The symbols take a few megabytes, and the torch that they come from up to a gigabyte.
    """
    memo = cache.TORCH_SYMBOLS.folder() / f"{files.fingerprint(__version__, digest)}.json"
    if not (found := stored.recall(TorchExports, memo)):
        stored.write(memo, found := read())
    return found


def of_installed(folder: Path, binaries: BinaryFormat) -> TorchExports:
    return remembered(binaries.torch_digest(folder), lambda: binaries.torch_exports(folder))


@dataclass(frozen=True)
class Lacking:
    """What a torch lacks of a wheel's needs.

    `needed` is every symbol that the wheel takes from torch, whether or not it is there.
    """

    needed: set[str]
    symbols: set[str]
    libraries: list[str]

    @property
    def openmp(self) -> set[str]:
        return {name for name in self.symbols if name.startswith(("GOMP_", "omp_", "__kmpc_"))}


def lacking(
    contents: Contents, use: TorchUse, torch: TorchExports, binaries: BinaryFormat
) -> Lacking:
    """What `torch` lacks of the wheel's needs.

    The libraries that a wheel holds for other minors of torch are never loaded with this one.
    """
    if use.minors:
        loaded = [b for b in contents.binaries if use.minors.get(b.member) in (None, torch.minor)]
        contents = Contents(binaries=loaded)
    needed = binaries.needed_from_torch(contents, torch)
    names = {name for each in contents.binaries for name in each.linking.needed}
    linked = {name for name in names if binaries.library(name).is_torch}
    absent = sorted(linked - torch.libraries - contents.libraries.keys())
    return Lacking(needed, needed - torch.symbols, absent)
