"""What a platform tag promises: some processors, and an oldest macOS."""

from __future__ import annotations

import re
from collections.abc import Iterable

from torchship.platforms.macos.macho import MacOSVersion

_SEVERAL = {"universal2": ("arm64", "x86_64"), "intel": ("x86_64",), "universal": ("x86_64",)}
# A tag such as macosx_10_9_universal2 cannot mean an older system than the processor's first.
_FIRST = {"arm64": MacOSVersion(11)}


def architectures(name: str) -> tuple[str, ...]:
    """The architectures in a tag's last part that a Mac of today may have."""
    return _SEVERAL.get(name, (name,))


def _parsed(tag: str) -> tuple[MacOSVersion, str] | None:
    found = re.fullmatch(r"macosx_(\d{1,4})_(\d{1,4})_(\w+)", tag)
    return (MacOSVersion(int(found[1]), int(found[2])), found[3]) if found else None


def promised(tags: Iterable[str]) -> dict[str, MacOSVersion]:
    """The oldest macOS on which the wheel installs, for each architecture."""
    found: dict[str, MacOSVersion] = {}
    for stated, kind in filter(None, map(_parsed, tags)):
        for name in architectures(kind):
            release = max(stated, _FIRST.get(name, stated))
            found[name] = min(found.get(name, release), release)
    return found


def as_tagged(release: MacOSVersion) -> MacOSVersion:
    """The version as a tag gives it.

    From macOS 11 on, installers know only tags whose minor is 0.
    """
    return release if release.major < 11 else MacOSVersion(release.major)


def raised(tag: str, needs: dict[str, MacOSVersion]) -> str:
    """The tag, with a macOS that is new enough for what each of its architectures needs."""
    if not (parsed := _parsed(tag)):
        return tag
    unmet = [
        as_tagged(needs[name])
        for name, release in promised([tag]).items()
        if name in needs and as_tagged(needs[name]) > release
    ]
    release = max(unmet, default=parsed[0])
    return f"macosx_{release.major}_{release.minor}_{parsed[1]}"
