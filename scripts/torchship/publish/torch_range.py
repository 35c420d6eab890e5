"""Which minors of torch a requirement lets in."""

from __future__ import annotations

import functools
import re

from packaging.specifiers import SpecifierSet


@functools.cache
def admits(specifier: str, minor: str) -> bool:
    """Whether some version of this minor, such as '2.13', satisfies the specifier."""
    named = re.findall(rf"(?<![\d.]){re.escape(minor)}(?!\d)[\w.+]*(?<!\.)", specifier)
    allowed = SpecifierSet(specifier)
    # A version that the specifier names, one just past it, or either end of the minor.
    patches = [int(found[1]) + 1 for text in named if (found := re.match(r"\d+\.\d+\.(\d+)", text))]
    probes = [*named, *(f"{minor}.{patch}" for patch in (0, *patches, 999))]
    return any(allowed.contains(probe, prereleases=True) for probe in probes)


@functools.cache
def only_minor(specifier: str) -> str:
    """The one minor that the specifier pins, or '' if it lets in several."""
    named = {(int(a), int(b)) for a, b in re.findall(r"(?<![\d.])(\d+)\.(\d+)", specifier)}
    near = {
        f"{major}.{minor + step}"
        for major, minor in named
        for step in (-1, 0, 1)
        if minor + step >= 0
    }
    admitted = [minor for minor in near | {"0.0", "999.0"} if admits(specifier, minor)]
    return admitted[0] if len(admitted) == 1 else ""
