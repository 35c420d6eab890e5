"""Which of a package's requirements apply, and which torches a specifier lets in."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from torchship.model.cell import Platform, Python

LINE_LIMIT = 4000
# PyTorch builds these for one torch and one variant, and they load with no other.
COMPANIONS = (
    "torchvision",
    "torchaudio",
    "torchcodec",
    "torchtext",
    "fbgemm-gpu",
    "fbgemm-gpu-genai",
)
# Releases whose binaries need a newer torch than they declare.
UNDERSTATED = {("torchaudio", "2.11.1"): ">=2.13"}


def parse(line: str) -> Requirement | None:
    try:
        return Requirement(line) if len(line) <= LINE_LIMIT else None
    except (InvalidRequirement, RecursionError):
        return None


def applies(requirement: Requirement, python: Python | None, platform: Platform) -> bool:
    """Whether it applies there with no extra. A marker that cannot be evaluated does not hold."""
    marker = requirement.marker
    with suppress(ValueError, KeyError):
        return not marker or marker.evaluate({**platform.markers(python), "extra": ""})
    return False


def on_torch(line: str, python: Python, platform: Platform) -> Requirement | None:
    """The requirement, if it is on torch and applies there."""
    found = parse(line) if line.lower().startswith("torch") else None
    is_torch = found and found.name.lower() == "torch" and applies(found, python, platform)
    return found if is_torch else None


def combined(requirements: Iterable[Requirement]) -> SpecifierSet:
    return SpecifierSet(",".join(str(each.specifier) for each in requirements))


def admits(specifier: SpecifierSet, version: str) -> bool:
    try:
        return specifier.contains(Version(version), prereleases=True)
    except InvalidVersion:
        return False


@functools.cache
def admits_minor(specifier: str, minor: str) -> bool:
    """Whether some version of this minor, such as '2.13', satisfies the specifier."""
    named = re.findall(rf"(?<![\d.]){re.escape(minor)}(?!\d)[\w.+]*(?<!\.)", specifier)
    allowed = SpecifierSet(specifier)
    # A version that the specifier names, one just past it, or either end of the minor.
    patches = (re.match(r"\d+\.\d+\.(\d{1,9})", text) for text in named)
    numbers = (0, *(int(found[1]) + 1 for found in patches if found), 999)
    return any(admits(allowed, probe) for probe in (*named, *(f"{minor}.{n}" for n in numbers)))


@functools.cache
def admitted_minors(specifier: str) -> tuple[Version, ...]:
    """The minors that the specifier lets in, oldest first.

    It tries those of torch 1 to 3, and those beside any that the specifier names.
    """
    minors = {(major, minor) for major in range(1, 4) for minor in range(40)}
    for major, minor in re.findall(r"(?<![\d.])(\d{1,9})\.(\d{1,9})", specifier)[:50]:
        minors |= {(int(major), max(0, int(minor) + step)) for step in (-1, 0, 1)}
    texts = (f"{major}.{minor}" for major, minor in sorted(minors))
    return tuple(Version(text) for text in texts if admits_minor(specifier, text))


def for_minors(minors: Sequence[Version]) -> str:
    """A specifier for just these minors, which are in order."""
    span = f">={minors[0]},<{minors[-1].major}.{minors[-1].minor + 1}"
    gaps = (f"!={each}.*" for each in admitted_minors(span) if each not in minors)
    return ",".join([span, *gaps])


def is_open(specifier: str) -> bool:
    """Whether it lets in every torch from some version on."""
    return admits_minor(specifier, "3.39")


def only_minor(specifier: str) -> str:
    """The one minor that the specifier pins, or '' if it lets in several."""
    admitted = admitted_minors(specifier)
    return str(admitted[0]) if len(admitted) == 1 else ""


def holds(requirement: Requirement, markers: Mapping[str, str], extra: str = "") -> bool:
    """A marker that cannot be evaluated is taken to hold."""
    with suppress(ValueError, KeyError):
        return not requirement.marker or requirement.marker.evaluate({**markers, "extra": extra})
    return True


def marker_holds(marker: str, markers: Mapping[str, str], extra: str = "") -> bool:
    parsed = parse(f"any; {marker}") if marker else None
    return not parsed or holds(parsed, markers, extra)
