"""ELF as a `BinaryFormat`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import IO, Literal

from torchship.model.cell import Platform
from torchship.platforms.common import device_code, sniffing
from torchship.platforms.common import symbols as common_symbols
from torchship.platforms.common.demangle import demangle as demangle
from torchship.platforms.common.reading import TABLE_LIMIT
from torchship.platforms.common.torch_exports import TorchReader
from torchship.platforms.interfaces import Library, Surroundings
from torchship.platforms.linux import elf, libraries
from torchship.platforms.linux.checks import check as check
from torchship.platforms.linux.repair import Repair
from torchship.wheelfile.contents import Binary, Contents
from torchship.wheelfile.stamp import Draft
from torchship.wheelfile.torch_use import TorchExports, TorchUse

# These give their symbols a version, so a symbol with none does not come from them.
_VERSIONED = re.compile(r"ld-linux|lib(c|m|dl|rt|util|pthread|gcc_s|stdc\+\+|gomp|cudart)[-.]")
# The interpreter or the compiler's runtime has these, though the linker found them in torch.
_RUNTIME = re.compile(
    r"_?Py[A-Z_]|_Z(T[VISTC]|GV)?Z?(N[rVKRO]*)?(S[tabsiod]|9__gnu_cxx|10__cxxabiv1|n[wa]|d[la])"
    r"|_ZT[IS]P?K?(D?[a-z])$|__|_Unwind_|GOMP_|omp_"
)


def sniff(member: str, head: bytes) -> Literal["own", "foreign", ""]:
    return sniffing.sniff("linux", member, head)


def read(member: str, file: IO[bytes]) -> Binary | None:
    """The binary, or None for what the loader never sees, such as an object file."""
    if not (parsed := elf.ElfFile(file)).loadable:
        return None
    sections = {name: (each.offset, each.size) for name, each in parsed.named_sections()}
    linking = replace(elf.linking(parsed), offered_versions=frozenset(parsed.defined_versions()))
    return Binary(member, linking, device_code.architectures(parsed, sections))


def needed(file: IO[bytes]) -> tuple[str, ...]:
    return elf.ElfFile(file).dynamic_strings(elf.DT_NEEDED)


def unbound(file: IO[bytes]) -> list[str]:
    return elf.ElfFile(file).unversioned_imports()


def constants(file: IO[bytes]) -> bytes:
    parsed = elf.ElfFile(file)
    places = (each for name, each in parsed.named_sections() if name == ".rodata")
    offset, size = next(((each.offset, each.size) for each in places), (0, parsed.size))
    return parsed.read(offset, min(size, TABLE_LIMIT))


def library(name: str) -> Library:
    runtime = re.match(r"libcudart(?:[-.][0-9a-f]{8})?\.so\.(\d{1,3})", name)
    cuda = int(runtime[1]) if runtime else None
    return Library(
        libraries.is_torch(name), libraries.is_python(name), libraries.gpu_kind(name), cuda
    )


def cxx11_abi(symbols: Iterable[str]) -> bool | None:
    """Which std::string these symbols of torch's take, if any of them takes one."""
    names = list(symbols)
    if any("__cxx11" in name or "B5cxx11" in name for name in names):
        return True
    return False if any(re.search(r"(RK|E|R|O)Ss", name) for name in names) else None


_TORCH = TorchReader(
    system="Linux",
    file_name="lib{}.so",
    openmp=libraries.OPENMP,
    library=library,
    linking=lambda file: elf.linking(elf.ElfFile(file)),
    cxx11_abi=cxx11_abi,
)


def module_abi(member: str) -> str:
    """The one Python that imports a module of this name, such as 'cp312', or ''."""
    found = re.search(r"\.cpython-(3\d+t?)[a-z]*-[\w-]+\.so$", member)
    return f"cp{found[1]}" if found else ""


def plain_tag(target: Platform) -> str:
    """The platform tag of a wheel that is not yet repaired."""
    return f"linux_{target.architecture}"


def torch_digest(folder: Path) -> str:
    return _TORCH.digest(folder, lambda file: elf.ElfFile(file).symbols_digest())


def draws_on_torch(contents: Contents, folder: Path) -> bool:
    """Whether the wheel needs anything of the torch in `folder`, be it only its OpenMP runtime."""
    use = torch_use(contents)
    uses_openmp = any(libraries.OPENMP in each.linking.needed for each in contents.binaries)
    has_openmp = (folder / "lib" / libraries.OPENMP).is_file()
    return bool(use.linked or use.cpp or use.stable or (uses_openmp and has_openmp))


def torch_exports(path: Path) -> TorchExports:
    return _TORCH.exports(path)


def torch_use(contents: Contents) -> TorchUse:
    if "libc10.so" in contents.libraries:
        return TorchUse(holds_torch=True)
    return common_symbols.torch_use(contents, libraries.is_torch)


def _needed_by_one(contents: Contents, binary: Binary, torch: TorchExports) -> set[str]:
    """The symbols that torch must provide to a binary.

    torch also exports what it embeds, such as BLAS and protobuf, under their own names.
    """
    linking = binary.linking
    outside = {name for name in contents.outside_imports(binary) if not linking.imports[name]}
    own = set(filter(common_symbols.is_torch_symbol, outside))
    if libraries.OPENMP in torch.libraries - contents.libraries.keys():
        # `import torch` loads its own copy first, which may be older than the compiler's.
        versions = linking.versions.get(libraries.OPENMP, set())
        own |= {name for name, version in linking.imports.items() if version in versions}
    if not any(map(libraries.is_torch, linking.needed)):
        return {name for name in own if not name.startswith("torch_") or name in torch.symbols}
    others = {name for name in outside - own if not _RUNTIME.match(name)}
    only_torch = all(
        libraries.is_torch(name) or _VERSIONED.match(name) or name in contents.libraries
        for name in linking.needed
    )
    # A C name with no version may still be one of libc's, in a binary that is underlinked.
    return own | {n for n in others if n in torch.symbols or (only_torch and n.startswith("_Z"))}


def needed_from_torch(contents: Contents, torch: TorchExports) -> set[str]:
    found = (_needed_by_one(contents, each, torch) for each in contents.binaries)
    return set().union(*found)


def repair(draft: Draft, contents: Contents, around: Surroundings) -> set[str]:
    """Edit the draft, and return the libraries that it needs and does not hold."""
    if draft.file_name.is_pure and contents.binaries:
        Repair(draft, contents, around).forget_build_folders()
    targets = map(Platform.of_tag, draft.file_name.platforms)
    if not any(each and each.system == "linux" for each in targets):
        return set()
    mending = Repair(draft, contents, around)
    draft.retag(mending.run())
    return mending.left_out
