"""What a wheel's binaries need and offer, in terms that hold on every system."""

from __future__ import annotations

import functools
import posixpath
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO

from torchship.core import cache
from torchship.wheelfile.archive import installed_path

_KEPT_IN_MEMORY = 16 << 20


class CorruptBinaryError(Exception):
    """A binary cannot be read. The message completes the sentence 'This binary is damaged: ...'."""


@dataclass(frozen=True)
class Linking:
    """What a binary says to the loader.

    imports: each symbol that must be found, with its version or ''.
    versions: the symbol versions needed, by library.
    offered_versions: the symbol versions that it defines.
    inherits: whether the libraries it loads use its search path too (RPATH, not RUNPATH).
    level: the level of the instruction set that it says it needs, where 1 is the baseline.
    providers: for each import that only one library may serve, that library.
    optional: the needed libraries without which it still loads.
    other_architectures: those that the same file has code for too.
    """

    architecture: str
    is_program: bool
    soname: str
    needed: tuple[str, ...]
    search_path: tuple[str, ...]
    inherits: bool
    versions: dict[str, set[str]]
    imports: dict[str, str]
    exports: frozenset[str]
    offered_versions: frozenset[str] = frozenset()
    executable_stack: bool = False
    level: int = 1
    providers: Mapping[str, str] = field(default_factory=dict)
    optional: frozenset[str] = frozenset()
    other_architectures: tuple[str, ...] = ()

    def runs_on(self, architecture: str) -> bool:
        return architecture in (self.architecture, *self.other_architectures)


@dataclass(frozen=True)
class Binary:
    member: str
    linking: Linking
    gpu_architectures: frozenset[str] = frozenset()

    @property
    def name(self) -> str:
        return posixpath.basename(self.member)

    @property
    def folder(self) -> str | None:
        """Its folder below site-packages, if it is installed there."""
        path = installed_path(self.member)
        return None if path is None else posixpath.dirname(path) or "."

    @property
    def is_extension(self) -> bool:
        module = self.name.partition(".")[0]
        return any(f"{hook}_{module}" in self.linking.exports for hook in ("PyInit", "PyModExport"))

    @property
    def python_symbols(self) -> set[str]:
        return {name for name in self.linking.imports if re.match(r"_?Py[A-Z_]", name)}

    @property
    def is_vendored(self) -> bool:
        return self.member.partition("/")[0].endswith(".libs") or ".dylibs/" in self.member


@dataclass
class Contents:
    """What one pass over a wheel found.

    damaged: the reason, by member. foreign: the libraries for another system.
    links: the symlinks, and the libraries that are only the text of one.
    """

    hashes: dict[str, bytes] = field(default_factory=dict)
    binaries: list[Binary] = field(default_factory=list)
    damaged: dict[str, str] = field(default_factory=dict)
    foreign: list[str] = field(default_factory=list)
    lfs_pointers: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)

    @property
    def pure(self) -> bool:
        return not (self.binaries or self.damaged or self.foreign)

    @functools.cached_property
    def libraries(self) -> dict[str, Binary]:
        """The binaries by each name that another can need them under."""
        by_soname = {each.linking.soname: each for each in self.binaries if each.linking.soname}
        return by_soname | {each.name: each for each in self.binaries}

    @functools.cached_property
    def _found_inside(self) -> set[str]:
        wanted = {name for each in self.binaries for name in each.linking.imports}
        return {name for each in self.binaries for name in wanted & each.linking.exports}

    def outside_imports(self, binary: Binary) -> set[str]:
        """The symbols that `binary` needs and gets from no binary of the wheel."""
        linking = binary.linking
        tied = {
            name for name, library in linking.providers.items() if library not in self.libraries
        }
        return linking.imports.keys() - self._found_inside | tied


@contextmanager
def spooled(chunks: Iterable[bytes]) -> Iterator[IO[bytes]]:
    """The chunks as a seekable file.

    Compressed data cannot be read out of order, and a binary must be.
    """
    folder = str(cache.WORK.folder())
    with tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY, dir=folder) as file:
        for chunk in chunks:
            file.write(chunk)
        yield file
