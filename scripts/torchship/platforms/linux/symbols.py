"""Which of torch's interfaces a wheel uses, going by the symbols it needs."""

from __future__ import annotations

import re
from collections.abc import Iterable

from torchship.platforms.linux import libraries
from torchship.wheelfile.contents import Binary, Contents
from torchship.wheelfile.torch_use import TorchExports, TorchUse, first_version, one_for_each_minor

# A name in one of torch's namespaces, or its vtable, type, guard, thunk or local static.
_CPP = re.compile(
    r"_Z(?:T[VISTCHW]|G[VR]|T[hv][n\d_]+)?Z?N[rVKRO]*(?:2at|3c10|4c10d|5torch|6caffe2)\d*"
    r"|(?:_Z\d+)?TH(?:C?P|X?P)[A-Z]|_ZN8pybind116detail11type_casterIN(?:2at|3c10|5torch)"
)
_STABLE = re.compile(r"(?:aoti_)?torch_[a-z]")
# These give their symbols a version, so a symbol with none does not come from them.
_VERSIONED = re.compile(r"ld-linux|lib(c|m|dl|rt|util|pthread|gcc_s|stdc\+\+|gomp|cudart)[-.]")
# The interpreter or the compiler's runtime has these, though the linker found them in torch.
_RUNTIME = re.compile(
    r"_?Py[A-Z_]|_Z(T[VISTC]|GV)?Z?(N[rVKRO]*)?(S[tabsiod]|9__gnu_cxx|10__cxxabiv1|n[wa]|d[la])"
    r"|_ZT[IS]P?K?(D?[a-z])$|__|_Unwind_|GOMP_|omp_"
)
_PYTHON_BINDINGS = re.compile(r"TH[CX]?P[A-Z]|8pybind11|P7_object")


def is_torch_symbol(name: str) -> bool:
    return bool(_CPP.match(name) or _STABLE.match(name))


def cxx11_abi(symbols: Iterable[str]) -> bool | None:
    """Which std::string these symbols of torch's take, if any of them takes one."""
    names = list(symbols)
    if any("__cxx11" in name or "B5cxx11" in name for name in names):
        return True
    return False if any(re.search(r"(RK|E|R|O)Ss", name) for name in names) else None


def torch_use(contents: Contents) -> TorchUse:
    if "libc10.so" in contents.libraries:
        return TorchUse(holds_torch=True)
    needed = {name for each in contents.binaries for name in each.linking.needed}
    symbols = {name for each in contents.binaries for name in contents.outside_imports(each)}
    linked = any(map(libraries.is_torch, needed))
    stable = frozenset(
        name
        for name in symbols
        if _STABLE.match(name) and (linked or name.startswith("aoti_") or first_version(name))
    )
    cpp = frozenset(filter(_CPP.match, symbols))
    bindings = tuple(sorted(filter(_PYTHON_BINDINGS.search, cpp)))
    tied = (each.member for each in contents.binaries if not cpp.isdisjoint(each.linking.imports))
    return TorchUse(cpp, stable, linked, bindings, one_for_each_minor(tied))


def needed_from_torch(contents: Contents, binary: Binary, torch: TorchExports) -> set[str]:
    """torch also exports what it embeds, such as BLAS and protobuf, under their own names."""
    linking = binary.linking
    outside = {name for name in contents.outside_imports(binary) if not linking.imports[name]}
    own = set(filter(is_torch_symbol, outside))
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
