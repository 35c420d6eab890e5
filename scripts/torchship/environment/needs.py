"""What installed packages require, however indirectly."""

from __future__ import annotations

import importlib.metadata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from torchship.model import requirements


def holds(requirement: Requirement, markers: Mapping[str, str], extra: str = "") -> bool:
    """A marker that cannot be evaluated is taken to hold."""
    with suppress(ValueError, KeyError):
        return not requirement.marker or requirement.marker.evaluate({**markers, "extra": extra})
    return True


def marker_holds(marker: str, markers: Mapping[str, str], extra: str = "") -> bool:
    parsed = requirements.parse(f"any; {marker}") if marker else None
    return not parsed or holds(parsed, markers, extra)


def direct(site: Path, name: str, markers: Mapping[str, str], extra: str = "") -> list[Requirement]:
    found = importlib.metadata.distributions(name=name, path=[str(site)])
    parsed = (requirements.parse(line) for each in found for line in each.requires or ())
    return [each for each in parsed if each and holds(each, markers, extra)]


def closure(
    site: Path, roots: Iterable[tuple[str, Iterable[str]]], markers: Mapping[str, str]
) -> list[tuple[str, Requirement]]:
    """Each requirement after the package that has it. `roots` are names with their extras."""
    waiting = [(name, extra) for name, extras in roots for extra in ("", *extras)]
    seen, found = set(), []
    while waiting:
        name, extra = wanted = waiting.pop()
        if wanted in seen:
            continue
        seen.add(wanted)
        for each in direct(site, name, markers, extra):
            each.name = canonicalize_name(each.name)
            found.append((name, each))
            waiting += [(each.name, more) for more in ("", *each.extras)]
    return found
