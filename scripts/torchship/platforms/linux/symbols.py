"""Which of torch's interfaces a wheel uses, going by the symbols it needs."""

from __future__ import annotations

import re
from collections.abc import Iterable

from torchship.platforms.common import symbols as common
from torchship.platforms.linux import libraries
from torchship.wheelfile.contents import Binary, Contents
from torchship.wheelfile.torch_use import TorchExports, TorchUse

# These give their symbols a version, so a symbol with none does not come from them.
_VERSIONED = re.compile(r"ld-linux|lib(c|m|dl|rt|util|pthread|gcc_s|stdc\+\+|gomp|cudart)[-.]")
# The interpreter or the compiler's runtime has these, though the linker found them in torch.
_RUNTIME = re.compile(
    r"_?Py[A-Z_]|_Z(T[VISTC]|GV)?Z?(N[rVKRO]*)?(S[tabsiod]|9__gnu_cxx|10__cxxabiv1|n[wa]|d[la])"
    r"|_ZT[IS]P?K?(D?[a-z])$|__|_Unwind_|GOMP_|omp_"
)


def cxx11_abi(symbols: Iterable[str]) -> bool | None:
    """Which std::string these symbols of torch's take, if any of them takes one."""
    names = list(symbols)
    if any("__cxx11" in name or "B5cxx11" in name for name in names):
        return True
    return False if any(re.search(r"(RK|E|R|O)Ss", name) for name in names) else None


def torch_use(contents: Contents) -> TorchUse:
    if "libc10.so" in contents.libraries:
        return TorchUse(holds_torch=True)
    return common.torch_use(contents, libraries.is_torch)


def needed_from_torch(contents: Contents, binary: Binary, torch: TorchExports) -> set[str]:
    """The symbols that torch must provide to a binary.

    torch also exports what it embeds, such as BLAS and protobuf, under their own names.
    """
    linking = binary.linking
    outside = {name for name in contents.outside_imports(binary) if not linking.imports[name]}
    own = set(filter(common.is_torch_symbol, outside))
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
