"""What Mach-O and PE share: a binary names the library that is to serve each symbol."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from torchship.platforms.common import symbols
from torchship.platforms.common.reading import TABLE_LIMIT, Window
from torchship.platforms.common.required_symbols import Demangle
from torchship.platforms.common.torch_exports import TorchReader
from torchship.platforms.interfaces import Library
from torchship.wheelfile.contents import Binary, Contents
from torchship.wheelfile.torch_use import TorchExports, TorchUse

# What stands for a symbol that torch has, but in another library than the binary names.
_MOVED = re.compile(r"(\S+) \(in (\S+)\)")


def _identity(file: IO[bytes]) -> object:
    status = os.fstat(file.fileno())
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class BoundFormat:
    """The part of a `BinaryFormat` that concerns torch."""

    def __init__(self, torch: TorchReader, demangle: Demangle) -> None:
        self._torch, self._demangled = torch, demangle

    def _is_torch(self, name: str) -> bool:
        return self.library(name).is_torch

    def library(self, name: str) -> Library:
        return self._torch.library(name)

    def unbound(self, file: IO[bytes]) -> list[str]:
        return []

    def constants(self, file: IO[bytes]) -> bytes:
        """The file's start. Both formats put constants before GPU code, which can be gigabytes."""
        whole = Window(file)
        return whole.read(0, min(whole.size, TABLE_LIMIT))

    def demangle(self, symbols: Iterable[str]) -> dict[str, str]:
        plain = {each: found[1] if (found := _MOVED.fullmatch(each)) else each for each in symbols}
        names = self._demangled(plain.values())
        return {each: names[symbol] + each.removeprefix(symbol) for each, symbol in plain.items()}

    def cxx11_abi(self, symbols: Iterable[str]) -> bool | None:
        """None, since only libstdc++ has two kinds of string."""
        return None

    def torch_use(self, contents: Contents) -> TorchUse:
        if self._torch.file_name.format("c10") in contents.libraries:
            return TorchUse(holds_torch=True)
        return symbols.torch_use(contents, self._is_torch)

    def torch_exports(self, path: Path) -> TorchExports:
        return self._torch.exports(path)

    def torch_digest(self, folder: Path) -> str:
        return self._torch.digest(folder, _identity)

    def draws_on_torch(self, contents: Contents, folder: Path) -> bool:
        use = self.torch_use(contents)
        uses_openmp = any(self._torch.openmp in each.linking.needed for each in contents.binaries)
        return bool(use.linked or use.cpp or use.stable or uses_openmp)

    def needed_from_torch(self, contents: Contents, torch: TorchExports) -> set[str]:
        return set().union(*(self._needed(contents, each, torch) for each in contents.binaries))

    def _needed(self, contents: Contents, binary: Binary, torch: TorchExports) -> set[str]:
        linking, found = binary.linking, set()
        homes = {
            name for name in linking.needed if self._is_torch(name) or name in torch.by_library
        }
        for name in contents.outside_imports(binary):
            if (home := linking.providers.get(name)) is None:
                # It is looked for in every library of the process.
                sure = homes or name in torch.symbols or not name.startswith("torch_")
                found |= {name} if sure and symbols.is_torch_symbol(name) else set()
            elif home in homes and home not in contents.libraries:
                moved = name in torch.symbols and name not in torch.by_library.get(home, ())
                found.add(f"{name} (in {home})" if moved else name)
        return found
