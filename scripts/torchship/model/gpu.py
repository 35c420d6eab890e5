"""GPU architectures, as people write them and as binaries hold them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from packaging.version import Version

from torchship.core.errors import BadInputError

# The names that TORCH_CUDA_ARCH_LIST takes in place of numbers.
_FAMILIES = {
    "maxwell": "5.0 5.2+PTX",
    "maxwell+tegra": "5.3",
    "pascal": "6.0 6.1+PTX",
    "volta": "7.0+PTX",
    "volta+tegra": "7.2",
    "turing": "7.5+PTX",
    "ampere": "8.0 8.6+PTX",
    "ampere+tegra": "8.7",
    "ada": "8.9+PTX",
    "hopper": "9.0+PTX",
    "blackwell": "10.0 12.0+PTX",
    "blackwell+tegra": "11.0",
}
# `supported_arches` of torch/utils/cpp_extension.py: what each minor added, and what one dropped.
_ADDED_BY_TORCH = {
    (0, 0): "5.0 5.2 5.3 6.0 6.1 6.2 7.0 7.2 7.5 8.0 8.6 8.7 8.9 9.0 9.0a 3.5 3.7",
    (2, 6): "10.0",
    (2, 7): "10.0a 10.1 10.1a 12.0 12.0a",
    (2, 8): "10.3 10.3a 12.1 12.1a",
    (2, 9): "11.0 11.0a",
    (2, 14): "10.7 10.7a",
}
_DROPPED_BY_TORCH = {"10.1": (2, 9), "10.1a": (2, 9)}
_NEWEST_SURVEYED = (2, 16)
# Jetson's GPUs run no machine code but their own, and no other GPU runs theirs.
_APART = frozenset({53, 62, 72, 87, 101})


@dataclass(frozen=True)
class GpuArchitecture:
    """A GPU architecture to compile for.

    `name` is such as '9.0a' or 'gfx90a'. PTX is code that later GPUs compile for themselves.
    """

    kind: Literal["cuda", "rocm"]
    name: str
    machine_code: bool = True
    ptx: bool = False

    @classmethod
    def parse(cls, text: str) -> GpuArchitecture:
        word = text.lower()
        if found := re.fullmatch(r"(sm_?|compute_)?(\d{1,2})\.?(\d[af]?)(\+ptx)?", word):
            virtual = found[1] == "compute_"
            return cls("cuda", f"{found[2]}.{found[3]}", not virtual, virtual or bool(found[4]))
        if re.fullmatch(r"gfx[\w-]+(:\w+[+-])*|amdgcnspirv", word):
            return cls("rocm", word)
        raise BadInputError(
            f"{text!r} is not a GPU architecture.",
            fix="Write 8.0, 9.0a, 12.0+PTX, Hopper, sm_80, compute_80 or gfx90a.",
        )

    @classmethod
    def parse_list(cls, texts: Iterable[str]) -> tuple[GpuArchitecture, ...]:
        """Read a list in the form of TORCH_CUDA_ARCH_LIST or PYTORCH_ROCM_ARCH."""
        words = re.findall(r"[^;,\s]+", " ".join(texts))
        named = (each for word in words for each in _FAMILIES.get(word.lower(), word).split())
        return tuple(dict.fromkeys(map(cls.parse, named)))

    @property
    def codes(self) -> list[str]:
        """What a binary holds when it is built for this."""
        if self.kind == "rocm":
            return [self.name.partition(":")[0]]
        kinds = {"sm": self.machine_code, "compute": self.ptx}
        return [f"{kind}_{self.name.replace('.', '')}" for kind, held in kinds.items() if held]

    def _runs(self, code: str) -> bool:
        own = self.codes[0]
        if self.kind == "rocm":
            family = code.removesuffix("-generic").replace("-", "")
            is_generic = code.endswith("-generic") and own.startswith(family)
            return is_generic or code in (own, "amdgcnspirv")
        if not (found := re.fullmatch(r"(sm|compute)_(\d+)([af]?)", code)):
            return False
        built, device = int(found[2]), int(re.sub(r"\D", "", own))
        if found[1] == "compute" and not found[3]:
            return built <= device
        if found[3] == "a" or _APART & {built, device}:
            return built == device
        return built // 10 == device // 10 and built <= device

    def runs(self, codes: Iterable[str]) -> bool:
        """Whether any of this code runs on such a GPU.

        Machine code runs within its major version, and the driver compiles PTX for any later.
        """
        return any(map(self._runs, codes))

    def __str__(self) -> str:
        return f"{self.name}+PTX" if self.ptx else self.name


def known_to_torch(torch: Version) -> list[str]:
    """The names that this torch's BuildExtension takes from TORCH_CUDA_ARCH_LIST."""
    minor = torch.release[:2]
    added = " ".join(names for since, names in _ADDED_BY_TORCH.items() if since <= minor).split()
    kept = (n for n in added if n not in _DROPPED_BY_TORCH or minor < _DROPPED_BY_TORCH[n])
    return sorted(kept, key=lambda name: (float(name.rstrip("a")), name))


def is_surveyed(torch: Version) -> bool:
    """Whether `known_to_torch` is certain. A later torch, or a nightly, may know more."""
    return not torch.is_prerelease and torch.release[:2] <= _NEWEST_SURVEYED


def ordered(names: Iterable[str]) -> list[str]:
    """Codes such as sm_90a, oldest first and PTX last."""

    def key(name: str) -> tuple[bool, int, str]:
        return name.startswith("compute"), len(name.rstrip("af") if "_" in name else name), name

    return sorted(set(names), key=key)


def codes_for(texts: Iterable[str]) -> list[str]:
    return ordered(code for each in GpuArchitecture.parse_list(texts) for code in each.codes)
