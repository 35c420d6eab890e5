"""One pass over a wheel, which hashes every member and reads every binary."""

from __future__ import annotations

import functools
import hashlib
import itertools
import posixpath
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO

from torchship.core import cache, report
from torchship.platforms.linux import device_code, elf
from torchship.wheelfile.archive import Wheel, installed_path

_KEPT_IN_MEMORY = 16 << 20
_MACH_O = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe")


@dataclass(frozen=True)
class Binary:
    member: str
    linking: elf.Linking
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
    def is_vendored(self) -> bool:
        return self.member.partition("/")[0].endswith(".libs")


@dataclass
class Contents:
    """damaged: the reason, by member. foreign: the libraries for macOS and Windows."""

    hashes: dict[str, bytes] = field(default_factory=dict)
    binaries: list[Binary] = field(default_factory=list)
    damaged: dict[str, str] = field(default_factory=dict)
    foreign: list[str] = field(default_factory=list)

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
        """The symbols that `binary` needs and no binary of the wheel has."""
        return set(binary.linking.imports) - self._found_inside


@contextmanager
def spooled(chunks: Iterable[bytes]) -> Iterator[IO[bytes]]:
    """Compressed data cannot be read out of order, and a binary must be."""
    folder = str(cache.WORK.folder())
    with tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY, dir=folder) as file:
        for chunk in chunks:
            file.write(chunk)
        yield file


def _is_foreign(member: str, head: bytes) -> bool:
    if re.search(r"\.(pyd|dll)$", member, re.IGNORECASE):
        return head.startswith(b"MZ")
    return head.startswith(_MACH_O) and not member.endswith(".class")


def _scan_member(wheel: Wheel, member: str, contents: Contents) -> None:
    digest = hashlib.sha256()

    def hashed() -> Iterator[bytes]:
        for chunk in wheel.chunks(member):
            digest.update(chunk)
            yield chunk

    chunks = hashed()
    head = next(chunks, b"")
    if head.startswith(elf.MAGIC):
        report.progress(member)
        with spooled(itertools.chain([head], chunks)) as file:
            try:
                if (parsed := elf.ElfFile(file)).loadable:
                    found = Binary(member, elf.linking(parsed), device_code.architectures(parsed))
                    contents.binaries.append(found)
            except elf.CorruptBinaryError as error:
                contents.damaged[member] = str(error)
    elif _is_foreign(member, head):
        contents.foreign.append(member)
    elif re.search(r"\.(cpython-[\w-]+|abi3t?)\.so$", member):
        contents.damaged[member] = "it is named as an extension module, but is no binary"
    for _ in chunks:
        pass
    contents.hashes[member] = digest.digest()


def scan(wheel: Wheel) -> Contents:
    contents = Contents()
    for member in sorted(wheel.members):
        _scan_member(wheel, member, contents)
    return contents
