"""Whether a torch has each symbol that a wheel needs from it, and if not, why."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, cast

from packaging.specifiers import SpecifierSet

from torchship import platforms
from torchship.model import requirements
from torchship.model.accelerators import VariantKind
from torchship.model.cell import Platform, Variant
from torchship.platforms.interfaces import BinaryFormat
from torchship.wheel import torch_symbols
from torchship.wheel.audit import Report
from torchship.wheel.causes import explain
from torchship.wheelfile import merged
from torchship.wheelfile.torch_use import TorchExports


@dataclass(frozen=True)
class Compatibility:
    """How a wheel fits one torch.

    missing: each missing symbol's demangled name.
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


def _of_merged(audited: Report, torch: TorchExports) -> Compatibility:
    """A torch's symbols do not tell its CUDA, so it is taken to be one that the wheel has."""
    builds = list(audited.builds)
    held = (v for each in builds for v in each.record.variants if v.kind == torch.kind)
    variants = [*held, Variant(cast("VariantKind", torch.kind))]
    found = (merged.build_for(builds, torch.version, each) for each in variants)
    if build := next(filter(None, found), None):
        return compare(audited.builds[build], torch)
    allowed = requirements.admits(SpecifierSet(audited.facts.torch_requirement), torch.version)
    cause = f"another torch: the wheel holds builds only for {merged.holds(builds)}"
    return Compatibility(torch.version, 0, {}, (), (cause,), allowed)


def compare(audited: Report, torch: TorchExports) -> Compatibility:
    if audited.builds:
        return _of_merged(audited, torch)
    binaries, found = format_of(audited), audited.contents.binaries
    lacking = torch_symbols.lacking(audited.contents, audited.torch, torch, binaries)
    needed, missing, absent = lacking.needed, lacking.symbols, lacking.libraries
    built = audited.record.torch.version if audited.record else ""
    causes = [each.text for each in explain(audited.torch, torch, lacking, binaries, built=built)]
    if needed and not any(each.linking.runs_on(torch.architecture) for each in found):
        causes.insert(0, f"this torch is for {torch.architecture}, and the wheel is not")
    names = dict(sorted(binaries.demangle(missing).items(), key=lambda pair: pair[1]))
    allowed = requirements.admits(SpecifierSet(audited.facts.torch_requirement), torch.version)
    return Compatibility(torch.version, len(needed), names, tuple(absent), tuple(causes), allowed)
