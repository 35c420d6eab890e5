"""Who provides a dylib, going by its name, and where a path with an `@` leads."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable

from torchship.platforms.interfaces import Library
from torchship.platforms.macos.macho import MachOLinking
from torchship.wheelfile.contents import Binary

OPENMP = "libomp.dylib"
SYSTEM_CXX = {
    "libc++.1.dylib": "/usr/lib/libc++.1.dylib",
    "libc++.1.0.dylib": "/usr/lib/libc++.1.dylib",
    "libc++abi.1.dylib": "/usr/lib/libc++abi.dylib",
    "libc++abi.dylib": "/usr/lib/libc++abi.dylib",
}
LOADER, RPATH = "@loader_path", "@rpath/"
_TORCH = re.compile(r"lib(c10|torch|shm)(_(cpu|python|global_deps))?\.dylib")
_PYTHON = re.compile(r"libpython3(\.\d+[a-z]*)?\.dylib|Python[3T]?")
_OPENMP = re.compile(r"lib(omp|iomp5|gomp)(\.\d+)*\.dylib")


def is_torch(name: str) -> bool:
    return bool(_TORCH.fullmatch(name))


def is_python(name: str) -> bool:
    return bool(_PYTHON.fullmatch(name))


def is_openmp(name: str) -> bool:
    return bool(_OPENMP.fullmatch(name))


def library(name: str) -> Library:
    return Library(is_torch(name), is_python(name), "", None)


def is_of_the_system(path: str) -> bool:
    """Whether the path lies in a folder of the system's.

    Only Apple can write there. The libraries themselves are in dyld's cache, not on the disk.
    """
    return bool(re.match(r"/(usr/lib|System)(/|$)", posixpath.normpath(path)))


def is_relocatable(path: str) -> bool:
    return bool(re.match(r"@(loader_path|executable_path|rpath)(/|$)", path))


def is_sound_rpath(entry: str) -> bool:
    return is_relocatable(entry) or is_of_the_system(entry)


def linking_of(binary: Binary) -> MachOLinking:
    assert isinstance(binary.linking, MachOLinking)
    return binary.linking


def is_surely_loaded(binary: Binary) -> bool:
    """Whether it is an extension, or is linked to torch.

    Other libraries may be plugins that are loaded only where they can work.
    """
    return binary.is_extension or any(map(is_torch, binary.linking.needed))


def expanded(path: str, folder: str) -> str:
    """What `path` means for a binary in `folder`. A program is its own executable."""
    return posixpath.normpath(re.sub(r"^@(loader|executable)_path", lambda _: folder, path))


def places(install_name: str, folder: str, search: Iterable[str]) -> list[str]:
    """Where dyld looks. `search` has the folders of the RPATH, already expanded."""
    if install_name.startswith(RPATH):
        return [posixpath.normpath(f"{each}/{install_name.removeprefix(RPATH)}") for each in search]
    return [expanded(install_name, folder)]


def entry_for(target: str, folder: str) -> str:
    """The path that leads from `folder` to `target`, both below site-packages."""
    return f"{LOADER}/{posixpath.relpath(f'/{target}', f'/{folder}')}".removesuffix("/.")
