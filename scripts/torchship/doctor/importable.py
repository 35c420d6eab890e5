"""Which of a package's binaries this Python would load. The others need not fit."""

from __future__ import annotations

import itertools
import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from torchship.doctor.installation import Installation
from torchship.doctor.loads import LoadOutcome
from torchship.doctor.package import InstalledPackage
from torchship.doctor.verdict import Problem
from torchship.model.accelerators import ACCELERATORS
from torchship.wheelfile.contents import Binary
from torchship.wheelfile.findings import some
from torchship.wheelfile.torch_use import TorchUse

_MODULE = re.compile(r"((?:.*/)?\w+)(\.(?:cpython-[\w-]+|cp3[\w-]+|abi3))?\.(?:so|pyd)")
_VARIANT = re.compile(rf"(?:{'|'.join(ACCELERATORS)}|cu(?=\d))(?:[._]?\d+)*")
_NUMBERS = re.compile(r"\d+(?:\.\d+)*")
_PLAIN = 2


def _module(member: str) -> str:
    """The member with no suffix, or '' if Python would not take it for a module."""
    return found[1] if (found := _MODULE.fullmatch(member)) else ""


def _rank(member: str, installation: Installation) -> int | None:
    """A file's rank, or None if it is another Python's.

    Python takes the file of a module that ranks lowest.
    """
    if abi := installation.binaries.module_abi(member):
        return 0 if not installation.python or abi == installation.python.abi_tag else None
    return 1 if ".abi3." in member else _PLAIN


def unrecorded(package: InstalledPackage, installation: Installation) -> dict[str, Path]:
    """The files that Python imports in place of a module that the package installed."""
    best: dict[str, int] = {}
    for member in filter(_module, package.libraries):
        rank = _rank(member, installation)
        best[_module(member)] = min(best.get(_module(member), 3), 3 if rank is None else rank)
    found = {}
    folders = {posixpath.dirname(m): p.parent for m, p in package.libraries.items() if _module(m)}
    for inner, folder in folders.items():
        with suppress(OSError, ValueError):
            for name in sorted(os.listdir(folder)):
                member = posixpath.join(inner, name)
                rank = _rank(member, installation) if _module(member) in best else None
                if rank is not None and rank < best[_module(member)]:
                    found[member] = folder / name
    return found


def _for_this_processor(found: Sequence[Binary], installation: Installation) -> Iterator[Problem]:
    """The problems of binaries that are only there for other processors.

    A package for several processors keeps each one's binaries apart, under like names.
    """
    ours = installation.exports.architecture
    names = {each.name.partition(".")[0] for each in found if each.linking.architecture == ours}
    for each in found:
        name = each.name.partition(".")[0]
        is_labelled = re.search(r"x86|amd64|arm|aarch|ppc|s390|i[36]86", each.member)
        if name not in names and not (names and is_labelled):
            theirs = each.linking.architecture
            yield Problem("processor", f"another processor: it is for {theirs}, not {ours}")


def among(
    found: Sequence[Binary], installation: Installation
) -> tuple[list[Binary], list[Problem]]:
    """The binaries that Python would load, and the problems of those that nothing replaces.

    Left out are those of other processors and Pythons, and those that a better file hides.
    """
    problems = list(dict.fromkeys(_for_this_processor(found, installation)))
    native = [
        each for each in found if each.linking.architecture == installation.exports.architecture
    ]
    modules: dict[str, list[Binary]] = {}
    for each in native:
        modules.setdefault(_module(each.member) or each.member, []).append(each)
    needed = {name for each in native for name in each.linking.needed}
    has_own = any(_rank(each.member, installation) is not None for each in native)
    kept, others = list[Binary](), set[str]()
    for files in modules.values():
        ranks = {each.member: _rank(each.member, installation) for each in files}
        usable = [(rank, each) for each in files if (rank := ranks[each.member]) is not None]
        if not usable:
            # What is no module can only be loaded by its path, whichever Python its name has.
            if has_own and not any(each.is_extension for each in files):
                kept += files
            else:
                others |= {installation.binaries.module_abi(each.member) for each in files}
            continue
        first = min(usable, key=lambda pair: pair[0])[1]
        for rank, each in usable:
            # A library may share its name with the bindings to it, and be loaded by its path.
            by_path = rank == _PLAIN and first.is_extension and not each.is_extension
            if each is first or by_path or each.name in needed:
                kept.append(each)
    if others:
        text = f"it is for {some(sorted(others))}, and this is Python {installation.python}"
        problems.append(Problem("another-python", f"another Python: {text}"))
    return kept, problems


def _lacks_another_version(failing: LoadOutcome, other: LoadOutcome) -> bool:
    versions = {
        _NUMBERS.sub("#", name) for name in (other.libraries | other.missing) - failing.missing
    }
    return any(_NUMBERS.sub("#", name) in versions for name in failing.missing)


def repeats(outcomes: Mapping[str, LoadOutcome]) -> set[str]:
    """The failing binaries that need no mention.

    Of the builds for several versions of a library that all fail, the last stands for all.
    """
    failing = {member: each for member, each in outcomes.items() if each.missing}
    return {
        member
        for member, other in itertools.combinations(sorted(failing), 2)
        if _NUMBERS.sub("#", member) == _NUMBERS.sub("#", other)
        and _lacks_another_version(failing[member], failing[other])
        and not failing[member].lacks_torch
    }


def alternatives(outcomes: Mapping[str, LoadOutcome], use: TorchUse) -> dict[str, Problem | None]:
    """The binaries that fail, and that the package may pass over for one that loads.

    Those are its builds for other versions of a library, such as FFmpeg. A package that chooses
    by torch's version is taken to choose by its variant too. Each has its doubt, if there is one.
    """
    found: dict[str, Problem | None] = {}
    working = {member: each for member, each in outcomes.items() if not each.fails}
    for member in sorted(outcomes.keys() - working.keys()):
        failing = outcomes[member]
        like = [e for e in working if _NUMBERS.sub("#", e) == _NUMBERS.sub("#", member)]
        variants = (e for e in working if _VARIANT.sub("#", e) == _VARIANT.sub("#", member))
        by_version = any(_lacks_another_version(failing, working[each]) for each in like)
        if by_version or (use.minors and any(variants)):
            found[member] = None
        elif like and failing.missing and not failing.lacks_torch:
            text = (
                f"{member} does not load without {some(sorted(failing.missing))}, and "
                f"{like[0]} may or may not take its place"
            )
            found[member] = Problem("missing-library", text, "unjudged")
    return found
