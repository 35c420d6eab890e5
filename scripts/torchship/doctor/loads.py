"""What the loader would make of each binary of one package, after `import torch`."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from torchship.doctor import inventory, text_files
from torchship.doctor.installation import Installation
from torchship.doctor.package import TORCH_NAMES, InstalledPackage
from torchship.doctor.verdict import Problem
from torchship.platforms.interfaces import Load, Unmet
from torchship.wheel.torch_symbols import Lacking
from torchship.wheelfile.contents import Binary
from torchship.wheelfile.findings import some

OTHER_SYSTEM = Problem(
    "other-system", "its libraries were not looked for, as this machine is another", "unjudged"
)


@dataclass(frozen=True)
class LoadOutcome:
    """What loading one binary would come to.

    libraries: the names of those that it needs, however indirectly.
    unmet: less torch's own libraries, whose absence has a better explanation.
    undefined: the symbols that it would not find, less those that torch is to blame for.
    """

    libraries: frozenset[str]
    unmet: Sequence[Unmet]
    undefined: frozenset[str]
    lacks_torch: bool

    @property
    def missing(self) -> set[str]:
        return {each.library for each in self.unmet if each.kind == "missing-library"}

    @property
    def fails(self) -> bool:
        return bool(self.unmet or self.undefined or self.lacks_torch)


def _elsewhere(name: str, package: InstalledPackage, installation: Installation) -> Path | None:
    """Where the environment has a library that is not on the search path.

    A package may load a library by its path, before the binary that needs it.

    It would not think of a CUDA runtime that some earlier torch left behind.
    """
    holders = sorted(installation.holders.get(name, ()), key=lambda h: h[0].name != package.name)
    if installation.binaries.library(name).cuda not in (None, *installation.variant.version[:1]):
        required = package.required("nvidia", installation.python, installation.target)
        known = {package.name, *(each.name for each in required)}
        holders = [each for each in holders if each[0].name in known]
    return next((path for _, path in holders), None)


def _load(path: Path, package: InstalledPackage, installation: Installation) -> Load:
    if not installation.loader:
        return Load()
    return installation.loader.load(path, lambda name: _elsewhere(name, package, installation))


def of(
    found: Sequence[Binary], lacking: Lacking, package: InstalledPackage, installation: Installation
) -> dict[str, LoadOutcome]:
    """The outcome for each binary.

    A library that another of them needs may rely on what that one brings in.
    """
    loads = {b.member: _load(package.libraries[b.member], package, installation) for b in found}
    users: dict[str, list[Load]] = {}
    for load in loads.values():
        for path in load.found.values():
            users.setdefault(os.path.realpath(path), []).append(load)
    outcomes = {}
    for each in found:
        own, linking = loads[each.member], each.linking
        unmet = [e for e in own.unmet if not installation.binaries.library(e.library).is_torch]
        undefined = own.undefined(linking.imports.keys() - lacking.symbols)
        for load in users.get(os.path.realpath(package.libraries[each.member]), ()):
            unmet = [need for need in unmet if need in load.unmet]
            undefined = load.undefined(undefined)
        outcomes[each.member] = LoadOutcome(
            frozenset((*linking.needed, *own.found)),
            unmet,
            frozenset(undefined),
            not lacking.symbols.isdisjoint(linking.imports)
            or not set(lacking.libraries).isdisjoint(linking.needed),
        )
    return outcomes


def _may_be_shared(
    symbols: Collection[str], package: InstalledPackage, installation: Installation
) -> bool:
    """Whether another library may provide these symbols.

    Python code can load a library so that its symbols serve all later ones.
    """
    if not package.info:
        return True
    if any("RTLD_GLOBAL" in text_files.optional(path) for path in inventory.code_of(package)):
        return True
    required = {
        each.name for each in package.required("", installation.python, installation.target)
    }
    left = set(symbols)
    for other in installation.inventory.packages:
        if other.name in required and other.name not in TORCH_NAMES:
            for path in other.libraries.values():
                load = _load(path, other, installation)
                left = left if load.unmet else load.undefined(left)
    return not left


def undefined(
    symbols: Collection[str], package: InstalledPackage, installation: Installation
) -> Iterator[Problem]:
    """The problems of undefined symbols, one for each explanation."""
    of_torch = installation.exports.symbols.intersection(symbols)
    for group in filter(None, (of_torch, set(symbols) - of_torch)):
        shown = sorted(group)[:3]
        names = some([*installation.binaries.demangle(shown).values(), *sorted(group)[3:]], 3)
        if _may_be_shared(group, package, installation):
            text = f"it loads only if Python code first loads a library that has {names}"
            yield Problem("undefined-symbol", text, "unjudged")
        elif group is of_torch:
            text = f"it is not linked to the library of torch's that has {names}"
            yield Problem("undefined-symbol", text)
        else:
            yield Problem("undefined-symbol", f"no library that it is linked to has {names}")
