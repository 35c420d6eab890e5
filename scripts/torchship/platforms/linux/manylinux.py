"""What each manylinux tag allows, from auditwheel's policies."""

from __future__ import annotations

import functools
import importlib.resources
import json
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

from torchship.wheelfile.contents import Binary
from torchship.wheelfile.options import Manylinux

_LOADER = re.compile(r"ld-linux|ld64\.so")
# Only some builds of Python have these, so no level allows them.
_SOME_PYTHONS = re.compile(r"PyFPE_(jbuf|dummy|counter)$|PyUnicodeUCS2_")
# What newer headers of glibc make code use unasked, by the minor that added it.
_FROM_NEWER_HEADERS = {
    30: re.compile(r"pthread_(cond_clockwait|mutex_clocklock|rwlock_clock(rd|wr)lock)"),
    32: re.compile(r"__libc_single_threaded"),
    38: re.compile(r"__isoc23_\w+"),
}


@dataclass(frozen=True)
class Policy:
    level: Manylinux
    libraries: frozenset[str]
    versions: dict[str, list[str]]
    blacklist: dict[str, list[str]]

    def provides(self, library: str) -> bool:
        return library in self.libraries or bool(_LOADER.match(library))

    def allows(self, version: str) -> bool:
        if glibc := re.fullmatch(r"GLIBC_2\.(\d{1,4})(\.\d+)?", version):
            return int(glibc[1]) <= self.level.glibc
        family, _, number = version.partition("_")
        return family not in self.versions or number in self.versions[family]

    def violations(self, binary: Binary, own: Collection[str] = ()) -> list[str]:
        """The symbol versions that `binary` needs of the system, and this level lacks."""
        return [
            version
            for library, versions in binary.linking.versions.items()
            if self.provides(library) and library not in own
            for version in sorted(versions)
            if not self.allows(version)
        ]

    def unversioned(self, binary: Binary) -> list[str]:
        """The symbols of a newer glibc that the linker did not find, and so gave no version."""
        newer = [each for minor, each in _FROM_NEWER_HEADERS.items() if minor > self.level.glibc]
        bare = (name for name, version in binary.linking.imports.items() if not version)
        return sorted(name for name in bare if any(each.fullmatch(name) for each in newer))

    def forbidden(self, binary: Binary, own: Collection[str] = ()) -> dict[str, list[str]]:
        """By library, the symbols that `binary` needs and some systems of this level lack."""
        found = {
            library: sorted(binary.linking.imports.keys() & self.blacklist.get(library, ()))
            for library in binary.linking.needed
            if library not in own
        }
        return {library: names for library, names in found.items() if names}


def forbidden_of_python(binary: Binary) -> list[str]:
    return sorted(filter(_SOME_PYTHONS.match, binary.linking.imports))


@functools.cache
def _documents() -> list[dict[str, Any]]:
    # Importing auditwheel.policy takes longer than the whole audit of a small wheel.
    file = importlib.resources.files("auditwheel") / "policy" / "manylinux-policy.json"
    return list(json.loads(file.read_bytes()))


@functools.cache
def policies(architecture: str) -> list[Policy]:
    """The policies for an architecture, oldest first."""
    found = [
        Policy(
            Manylinux.parse(each["name"]),
            frozenset(each["lib_whitelist"]),
            each["symbol_versions"][architecture],
            each["blacklist"],
        )
        for each in _documents()
        if architecture in each["symbol_versions"]
    ]
    return sorted(found, key=lambda each: each.level)


def policy(level: Manylinux, architecture: str) -> Policy:
    """The policy of a level.

    A level that auditwheel lacks gets the next one's libraries, and its own glibc.
    """
    known = policies(architecture)
    following = next((each for each in known if each.level >= level), None)
    nearest = following or known[-1]
    return replace(nearest, level=level, versions=following.versions if following else {})


def oldest_fitting(
    binaries: Collection[Binary], architecture: str, own: Collection[str]
) -> Manylinux | None:
    known = policies(architecture)
    needed = {name for each in binaries for name in each.linking.needed if name not in own}
    for each in known:
        has_libraries = needed & known[-1].libraries <= each.libraries
        faults = (each.violations(one, own) or each.forbidden(one, own) for one in binaries)
        if has_libraries and not any(faults):
            return each.level
    return None


def describe(binary: Binary, versions: Iterable[str]) -> str:
    """The newest of each family, such as 'GLIBC_2.32 (for __libc_single_threaded)'."""
    in_order = sorted(versions, key=lambda name: [n.zfill(4) for n in re.findall(r"\d+", name)])
    newest = {version.partition("_")[0]: version for version in in_order}
    examples = {version: name for name, version in sorted(binary.linking.imports.items())[::-1]}
    return ", ".join(
        f"{version} (for {examples[version]})" if version in examples else version
        for version in sorted(newest.values())
    )
