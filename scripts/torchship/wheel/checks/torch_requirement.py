"""An installer must not be able to put the wheel beside a torch that it cannot load with."""

from __future__ import annotations

import re
from collections.abc import Iterator

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from torchship.model import requirements
from torchship.platforms.interfaces import BinaryFormat
from torchship.wheelfile.findings import Finding, Level, Subject, some
from torchship.wheelfile.torch_use import OLDEST_STABLE

_KIND = re.compile(r"cpu|cu|gpu|hip|rocm|xpu|mps|sm\d|avx")


def _built_against(subject: Subject) -> Version:
    """The minor that built the wheel. It has every symbol, whatever our table says."""
    return Version(subject.record.torch.minor) if subject.record else subject.torch.newest_known[0]


def _alternatives(subject: Subject) -> list[str]:
    """The binaries on torch's C++ API, if they seem to be builds of one module: _C_old, _C_new."""
    cpp = subject.torch.cpp
    tied = [each for each in subject.contents.binaries if not cpp.isdisjoint(each.linking.imports)]
    names = [each.name.partition(".")[0].rpartition("_") for each in tied]
    stems = {(each.folder, stem) for each, (stem, _, _) in zip(tied, names, strict=True)}
    is_one = len(stems) == 1 and all(stem and not _KIND.match(end) for stem, _, end in names)
    # Modules that only share a prefix do different things, and need different parts of torch.
    needs = [cpp & each.linking.imports.keys() for each in tied]
    is_alike = all(2 * len(each) > len(cpp) for each in needs)
    return [each.name for each in tied] if len(tied) > 1 and is_one and is_alike else []


def _bounds(subject: Subject, specifier: SpecifierSet, stated: str) -> Iterator[Finding]:
    use, record = subject.torch, subject.record
    chosen = record and record.torch_pin != "auto"
    level: Level = "warning" if chosen else "error"
    minors = requirements.admitted_minors(str(specifier))
    if not minors:
        yield Finding(
            "error", "torch", f"No torch can be installed, as {stated}.", "Correct the requirement."
        )
    elif use.served:
        if unserved := [str(each) for each in minors if each not in use.served]:
            yield Finding(
                level,
                "torch",
                f"It holds a library for each of torch {some(map(str, use.served), 20)}, and none "
                f"for {some(unserved, 3)}, but {stated}.",
                "Require only the minors that it has a library for.",
            )
    elif use.cpp and len(minors) > 1 and not record and (modules := _alternatives(subject)):
        yield Finding(
            "warning",
            "torch",
            f"It may pick one of {some(modules)} by torch's version, and {stated}. Their names do "
            "not say which minor each is for, so that is not checked.",
        )
    elif use.cpp and len(minors) > 1:
        yield Finding(
            level,
            "torch",
            f"The binaries use torch's C++ API, which changes with every minor, but {stated}.",
            f"Require the minor it was built against, as in "
            f"torch=={record.torch.minor if record else '2.13'}.*.",
        )
    elif use.stable_only and minors[0] < min(use.newest_known[0], _built_against(subject)):
        floor, symbol = use.newest_known
        # The table starts with the stable ABI, and many of its first functions are older.
        uncertain = floor == OLDEST_STABLE and minors[0] >= Version("2.1")
        # Some projects leave torch out on purpose, so that no installer touches the user's.
        uncertain |= not (record or subject.info.torch_requirements())
        yield Finding(
            "warning" if uncertain else level,
            "torch",
            f"The binaries use {symbol}, which is stable from torch {floor}, but {stated}.",
            f"Require torch>={floor}.",
        )
    elif use.stable_only and len(minors) == 1 and not chosen:
        message = (
            "The binaries use only torch's stable ABI, so a lower bound could replace the pin."
        )
        yield Finding("suggestion", "torch", message)


def check(subject: Subject, binaries: BinaryFormat) -> Iterator[Finding]:
    use, record = subject.torch, subject.record
    if subject.expected.stable_abi and use.cpp:
        names = binaries.demangle(sorted(use.cpp)).values()
        yield Finding(
            "error",
            "stable-abi",
            f"The wheel is to use only torch's stable ABI, but needs {some(names, 3)}.",
            "Define TORCH_TARGET_VERSION, and the compiler will point at each unstable header.",
        )
    if subject.expected.stable_abi and use.holds_torch:
        message = "This cannot be checked, because the wheel holds its own libraries of torch."
        yield Finding("error", "stable-abi", message, "Leave them out of the wheel.")
    if not (use.cpp or use.stable):
        return
    own = subject.info.torch_requirements()
    if any(each.url for each in own):
        return
    specifier = requirements.combined(own)
    stated = f"the wheel requires torch{specifier}" if own else "the wheel does not require torch"
    if record and not requirements.admits(specifier, record.torch.version):
        message = f"It was built against torch {record.torch.version}, but {stated}."
        yield Finding("error", "torch", message, "Correct the requirement.")
    else:
        yield from _bounds(subject, specifier, stated)
