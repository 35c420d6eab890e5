"""Pins the wheel to the torches that it loads with."""

from __future__ import annotations

import re

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from torchship.core.errors import RefusedError
from torchship.model.cell import Torch
from torchship.model.record import BuildRecord
from torchship.model.requirements import admits, for_minors, on_torch
from torchship.model.versions import is_source_build
from torchship.wheelfile.torch_use import TorchUse


def _exact(torch: Torch) -> str:
    """The pin to this very torch.

    A variant's label is left off, but a source build's label is all that names its commit.
    """
    from_source = torch.source == "source" or is_source_build(Version(torch.version))
    return f"=={torch.version if from_source else torch.public_version}"


def _is_final(torch: Torch) -> bool:
    version = Version(torch.version)
    unreleased = version.is_prerelease or is_source_build(version) or torch.source == "source"
    return torch.channel == "release" and not unreleased


def _lower_bound(torch: Torch, use: TorchUse) -> str:
    minor = Version(torch.minor)
    floor = min(use.newest_known[0], minor) if use.stable_only and not use.unknown else minor
    # A nightly comes before its own release, and must still be let in.
    return f">={torch.public_version if Version(torch.version) < floor else floor}"


def pin(kind: str, torch: Torch, use: TorchUse) -> str | None:
    """The specifier to add, which may be empty; None if the wheel need not name torch."""
    if kind == "auto" and Version(torch.minor) in use.served and _is_final(torch):
        return for_minors(use.served)
    if kind == "auto" and use.cpp:
        kind = "minor" if _is_final(torch) else "exact"
    elif kind == "auto" and use.stable:
        kind = "lower-bound"
    if kind == "minor":
        return f"=={torch.minor}.*"
    if kind == "exact":
        return _exact(torch)
    if kind == "lower-bound":
        return _lower_bound(torch, use)
    return "" if kind == "auto" and use.linked else None


def pinned(lines: list[str], specifier: str, record: BuildRecord) -> list[str]:
    """The Requires-Dist lines with `specifier` joined to the project's own."""
    where = (record.python, record.platform)
    own = {place: found for place, line in enumerate(lines) if (found := on_torch(line, *where))}
    for each in own.values():
        if not admits(each.specifier, record.torch.version):
            nightly = re.search(r"dev|a\d|rc", record.torch.public_version)
            raise RefusedError(
                f"The project requires {each}, but was built against torch {record.torch.version}.",
                details=["A nightly or candidate comes before its release."] if nightly else [],
                fix="Choose a --torch-version that the project allows, or widen its requirement.",
            )
    for place, each in own.items():
        if not each.marker and not each.url:
            each.specifier &= SpecifierSet(specifier)
            return [*lines[:place], str(each), *lines[place + 1 :]]
    return [*lines, f"torch{specifier}"]
