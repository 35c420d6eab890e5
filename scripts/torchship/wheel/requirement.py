"""The wheel's requirement on torch."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from torchship.core.errors import RefusedError
from torchship.model.cell import Torch
from torchship.model.record import BuildRecord
from torchship.model.versions import is_source_build
from torchship.platforms.linux.torch_api import TorchUse

LINE_LIMIT = 4000


def parse(line: str) -> Requirement | None:
    try:
        return Requirement(line) if len(line) <= LINE_LIMIT else None
    except (InvalidRequirement, RecursionError):
        return None


def on_torch(line: str, python: str = "", architecture: str = "") -> Requirement | None:
    """The requirement, if it is on torch and holds on Linux with no extra."""
    found = parse(line) if line.lower().startswith("torch") else None
    if not found or found.name.lower() != "torch":
        return None
    linux = {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix", "extra": ""}
    if python:
        linux |= {"python_version": python, "python_full_version": f"{python}.0"}
    if architecture:
        linux["platform_machine"] = architecture
    with suppress(UndefinedComparison, UndefinedEnvironmentName, InvalidVersion):
        if not found.marker or found.marker.evaluate(linux):
            return found
    return None


def combined(requirements: Iterable[Requirement]) -> SpecifierSet:
    return SpecifierSet(",".join(str(each.specifier) for each in requirements))


def admits(specifier: SpecifierSet, version: str) -> bool:
    try:
        return specifier.contains(Version(version), prereleases=True)
    except InvalidVersion:
        return False


def admitted_minors(specifier: SpecifierSet) -> list[Version]:
    """The minors of which `specifier` lets some version in, oldest first."""

    def probes() -> Iterator[Version]:
        for major in range(1, 4):
            yield from (Version(f"{major}.{m}.{p}") for m in range(40) for p in (0, 1, 99))
        for clause in sorted(specifier, key=str)[:50]:
            with suppress(InvalidVersion):
                yield Version(clause.version.removesuffix(".*"))

    admitted = specifier.filter(probes(), prereleases=True)
    return sorted({Version(f"{each.major}.{each.minor}") for each in admitted})


def _exact(torch: Torch) -> str:
    """A variant's label is left off, but a source build's label is all that names its commit."""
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
    where = (record.python.short, record.platform.architecture)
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
