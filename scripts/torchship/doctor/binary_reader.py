"""The binaries of one package. Only those of a package that may use torch are read in full."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TypeVar

from torchship.doctor.installation import Installation
from torchship.doctor.package import InstalledPackage
from torchship.platforms.common.symbols import is_torch_symbol
from torchship.platforms.interfaces import BinaryFormat
from torchship.wheelfile.contents import Binary, CorruptBinaryError

Result = TypeVar("Result")
_HEAD = 4096
_SUFFIXES = {"linux": r"\.so(\.\d+)*$", "macos": r"\.(so|dylib)$", "windows": r"(?i)\.(pyd|dll)$"}
# A script for the linker, or the name of another file where a symlink was meant.
_STAND_IN = re.compile(rb"\s*(/\*|INPUT|GROUP|OUTPUT_FORMAT)|[\w./+-]+\.(so|dylib)[.\d]*\s*$")


@dataclass(frozen=True)
class BinaryReader:
    """Reads the binaries of one package.

    `faults` completes 'it ...' for each member that could not be read.

    `foreign` are those that are named as this system's libraries, and are another's.
    """

    package: InstalledPackage
    installation: Installation
    faults: dict[str, str] = field(default_factory=dict)
    foreign: list[str] = field(default_factory=list)

    @property
    def binaries(self) -> BinaryFormat:
        return self.installation.binaries

    def _one(self, member: str, path: Path, read: Callable[[IO[bytes]], Result]) -> Result | None:
        try:
            # A pipe would never open.
            if not stat.S_ISREG(path.stat().st_mode):
                return None
            with path.open("rb") as file:
                if not (head := file.read(_HEAD)):
                    raise CorruptBinaryError("it is empty")
                if head.startswith(b"version https://"):
                    raise CorruptBinaryError("it is a Git LFS pointer")
                if (kind := self.binaries.sniff(member, head)) == "own":
                    return read(file)
            if not re.search(_SUFFIXES[self.installation.target.system], member):
                return None
            if kind == "foreign":
                self.foreign.append(member)
            elif not _STAND_IN.match(head):
                raise CorruptBinaryError("it is named as a library, but is no binary")
        except CorruptBinaryError as error:
            self.faults[member] = f"is damaged: {error}"
        except (FileNotFoundError, ValueError):
            self.faults[member] = "is listed as installed, and is not there"
        except OSError as error:
            self.faults[member] = f"cannot be read: {error.strerror}"
        return None

    def _distinct(self) -> Iterator[tuple[str, Path]]:
        """Each library once. A library is often there under three names, two of them links."""
        libraries = self.package.libraries
        paths = set(map(str, libraries.values()))
        for member, path in libraries.items():
            is_link = "\0" not in member and os.path.islink(path)
            if not is_link or os.path.join(path.parent, os.readlink(path)) not in paths:
                yield member, path

    def _uses_torch(self, file: IO[bytes]) -> bool:
        """Whether a binary uses torch.

        A binary may leave it to Python to load torch's libraries, and name none of them.
        """
        libraries = map(self.binaries.library, self.binaries.needed(file))
        if any(each.is_torch for each in libraries):
            return True
        return any(map(is_torch_symbol, self.binaries.unbound(file)))

    def may_use_torch(self) -> bool:
        return any(self._one(*each, self._uses_torch) for each in self._distinct())

    def constants(self, member: str, path: Path) -> bytes:
        return self._one(member, path, self.binaries.constants) or b""

    def unbound(self, member: str, path: Path) -> list[str]:
        return self._one(member, path, self.binaries.unbound) or []

    def binary(self, member: str, path: Path) -> Binary | None:
        return self._one(member, path, lambda file: self.binaries.read(member, file))

    def everything(self) -> list[Binary]:
        return list(filter(None, (self.binary(*each) for each in self._distinct())))
