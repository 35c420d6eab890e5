"""Whether a torch has each symbol that a wheel needs from it, and if not, why."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from packaging.specifiers import SpecifierSet

from torchship import platforms
from torchship.model import requirements
from torchship.model.cell import Platform
from torchship.platforms.interfaces import BinaryFormat
from torchship.wheel import torch_symbols
from torchship.wheel.audit import Report
from torchship.wheelfile.torch_use import TorchExports, first_version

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


def format_of(audited: Report) -> BinaryFormat:
    return platforms.binary_format(audited.file_name.target or Platform())


def _causes(audited: Report, torch: TorchExports, lacking: torch_symbols.Lacking) -> Iterator[str]:
    binaries = format_of(audited)
    needed, missing, absent = lacking.needed, lacking.symbols, lacking.libraries
    if (served := audited.torch.served) and torch.minor not in served:
        yield f"another torch: the wheel has libraries only for {', '.join(map(str, served))}"
    kinds = {binaries.library(name).gpu for name in absent} - {"", torch.kind}
    on_gpu = set(filter(_GPU_SYMBOL.search, missing)) if kinds or torch.kind == "cpu" else set()
    if kinds or on_gpu:
        built = _KINDS[min(kinds)] if kinds else "a GPU"
        yield f"the wheel was built for {built}, and this is a {_KINDS[torch.kind]} build of torch"
    missing = missing - on_gpu
    if openmp := missing & lacking.openmp:
        yield "this torch's OpenMP runtime is older than that of the wheel's compiler"
        missing -= openmp
    own_abi = binaries.cxx11_abi(needed)
    if missing and None not in (own_abi, torch.cxx11_abi) and own_abi != torch.cxx11_abi:
        yield (
            f"the C++11 ABI differs: the wheel has _GLIBCXX_USE_CXX11_ABI={int(bool(own_abi))}, "
            f"and this torch has {int(not own_abi)}"
        )
        missing = {name for name in missing if binaries.cxx11_abi([name]) is None}
    if missing and audited.facts.stable_abi:
        known = all(map(first_version, missing))
        floor = f"torch {audited.facts.minimum_torch} or newer" if known else "a newer torch"
        yield f"another torch: the wheel uses the stable ABI of {floor}"
    elif missing or (absent and not kinds):
        built = audited.record.torch.version if audited.record else "a different version or build"
        yield f"another torch: the wheel was built against {built}"


def compare(audited: Report, torch: TorchExports) -> Verdict:
    binaries, found = format_of(audited), audited.contents.binaries
    lacking = torch_symbols.lacking(audited.contents, audited.torch, torch, binaries)
    needed, missing, absent = lacking.needed, lacking.symbols, lacking.libraries
    causes = list(_causes(audited, torch, lacking))
    if needed and torch.architecture not in {each.linking.architecture for each in found}:
        causes.insert(0, f"this torch is for {torch.architecture}, and the wheel is not")
    names = dict(sorted(binaries.demangle(missing).items(), key=lambda pair: pair[1]))
    allowed = requirements.admits(SpecifierSet(audited.facts.torch_requirement), torch.version)
    return Verdict(torch.version, len(needed), names, tuple(absent), tuple(causes), allowed)
