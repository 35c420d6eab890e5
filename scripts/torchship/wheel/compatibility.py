"""Whether a torch has each symbol that a wheel needs from it, and if not, why."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from packaging.specifiers import SpecifierSet

from torchship.platforms.linux import libraries, torch_api
from torchship.platforms.linux.demangle import demangle
from torchship.wheel import requirement
from torchship.wheel.audit import Report
from torchship.wheel.torch_exports import TorchExports
from torchship.wheelfile.contents import Binary, Contents

# These give their symbols a version, so a symbol with none does not come from them.
_VERSIONED = re.compile(r"ld-linux|lib(c|m|dl|rt|util|pthread|gcc_s|stdc\+\+|gomp|cudart)[-.]")
# The interpreter or the compiler's runtime has these, though the linker found them in torch.
_RUNTIME = re.compile(
    r"_?Py[A-Z_]|_Z(T[VISTC]|GV)?Z?(N[rVKRO]*)?(S[tabsiod]|9__gnu_cxx|10__cxxabiv1|n[wa]|d[la])"
    r"|_ZT[IS]P?K?(D?[a-z])$|__|_Unwind_|GOMP_|omp_"
)
_GPU_SYMBOL = re.compile(r"cuda|CUDA|cudnn|3hip|HIP|3xpu|XPU|_xpu|nccl")
_KINDS = {"cuda": "CUDA", "rocm": "ROCm", "xpu": "XPU", "cpu": "CPU"}


@dataclass(frozen=True)
class Verdict:
    """missing: each missing symbol's demangled name.
    allowed: whether the wheel's own requirement lets this torch in.
    """

    torch: str
    needed: int
    missing: dict[str, str]
    missing_libraries: tuple[str, ...]
    causes: tuple[str, ...]
    allowed: bool

    @property
    def compatible(self) -> bool:
        return not self.causes

    def to_json(self) -> dict[str, Any]:
        return {
            "torch": self.torch,
            "compatible": self.compatible,
            "allowed": self.allowed,
            "needed": self.needed,
            "missing": [{"symbol": key, "name": name} for key, name in self.missing.items()],
            "missing-libraries": self.missing_libraries,
            "causes": self.causes,
        }


def _from_torch(contents: Contents, binary: Binary, torch: TorchExports) -> set[str]:
    """torch also exports what it embeds, such as BLAS and protobuf, under their own names."""
    linking = binary.linking
    outside = {name for name in contents.outside_imports(binary) if not linking.imports[name]}
    own = set(filter(torch_api.is_torch_symbol, outside))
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


def _causes(
    audited: Report, torch: TorchExports, needed: set[str], missing: set[str], absent: list[str]
) -> Iterator[str]:
    kinds = {libraries.gpu_kind(name) for name in absent} - {"", torch.kind}
    on_gpu = set(filter(_GPU_SYMBOL.search, missing)) if kinds or torch.kind == "cpu" else set()
    if kinds or on_gpu:
        built = _KINDS[min(kinds)] if kinds else "a GPU"
        yield f"the wheel was built for {built}, and this is a {_KINDS[torch.kind]} build of torch"
    missing = missing - on_gpu
    if openmp := {name for name in missing if name.startswith(("GOMP_", "omp_"))}:
        yield "this torch's OpenMP runtime is older than that of the wheel's compiler"
        missing -= openmp
    own_abi = torch_api.cxx11_abi(needed)
    if missing and None not in (own_abi, torch.cxx11_abi) and own_abi != torch.cxx11_abi:
        yield (
            f"the C++11 ABI differs: the wheel has _GLIBCXX_USE_CXX11_ABI={int(bool(own_abi))}, "
            f"and this torch has {int(not own_abi)}"
        )
        missing = {name for name in missing if torch_api.cxx11_abi([name]) is None}
    if missing and audited.facts.stable_abi:
        known = all(map(torch_api.first_version, missing))
        floor = f"torch {audited.facts.minimum_torch} or newer" if known else "a newer torch"
        yield f"another torch: the wheel uses the stable ABI of {floor}"
    elif missing or (absent and not kinds):
        built = audited.record.torch.version if audited.record else "a different version or build"
        yield f"another torch: the wheel was built against {built}"


def compare(audited: Report, torch: TorchExports) -> Verdict:
    binaries = audited.contents.binaries
    needed = {name for each in binaries for name in _from_torch(audited.contents, each, torch)}
    missing = needed - torch.symbols
    linked = {name for each in binaries for name in each.linking.needed if libraries.is_torch(name)}
    absent = sorted(linked - torch.libraries - audited.contents.libraries.keys())
    causes = list(_causes(audited, torch, needed, missing, absent))
    if needed and torch.architecture not in {each.linking.architecture for each in binaries}:
        causes.insert(0, f"this torch is for {torch.architecture}, and the wheel is not")
    names = dict(sorted(demangle(missing).items(), key=lambda pair: pair[1]))
    allowed = requirement.admits(SpecifierSet(audited.facts.torch_requirement), torch.version)
    return Verdict(torch.version, len(needed), names, tuple(absent), tuple(causes), allowed)
