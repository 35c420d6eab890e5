"""What doctor finds out about one package."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from torchship.doctor.gpus import Gpu
from torchship.doctor.package import InstalledPackage
from torchship.model import gpu
from torchship.platforms.interfaces import Unmet
from torchship.wheelfile.findings import some

Level = Literal["fits", "unjudged", "risk", "unreadable", "misfit"]
Cause = Literal[
    "another-torch",
    "variant",
    "another-cuda",
    "cxx11-abi",
    "openmp",
    "glibc",
    "gpu",
    "another-python",
    "processor",
    "missing-library",
    "old-library",
    "undefined-symbol",
    "new-numpy",
    "old-numpy",
    "requirement",
    "unrecorded",
    "unreadable",
    "other-system",
    "no-binaries",
]
_WORST_FIRST: tuple[Level, ...] = ("misfit", "unreadable", "risk", "unjudged")


@dataclass(frozen=True)
class Problem:
    """One finding. No text of it holds a path of this machine, since it goes into bug reports."""

    cause: Cause
    text: str
    level: Level = "misfit"
    advice: str = ""


@dataclass(frozen=True)
class Verdict:
    """All findings about one package.

    binaries: those that the problems are about.
    missing: the symbols that torch lacks, as the loader names them.
    wanted_torch: a specifier for the torch that it was built for, as far as that is known.
    passed_over: the binaries that it is taken not to load, since it has others in their place.
    """

    package: InstalledPackage
    problems: tuple[Problem, ...] = ()
    binaries: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    wanted_torch: str = ""
    passed_over: tuple[str, ...] = ()

    @property
    def level(self) -> Level:
        levels = {each.level for each in self.problems}
        return next((each for each in _WORST_FIRST if each in levels), "fits")

    @property
    def fails(self) -> bool:
        return self.level in ("misfit", "unreadable")

    @property
    def causes(self) -> set[Cause]:
        """The causes that decide its level."""
        return {each.cause for each in self.problems if each.level == self.level}


def unreadable(package: InstalledPackage, faults: dict[str, str]) -> Iterator[Problem]:
    if package.fault:
        yield Problem("unreadable", package.fault, "unreadable")
    for reason in dict.fromkeys(faults.values()):
        members = [member for member in faults if faults[member] == reason]
        others = f" (and {len(members) - 1} more)" if members[1:] else ""
        yield Problem("unreadable", f"{members[0]}{others} {reason}", "unreadable")


def unmet(needs: Iterable[Unmet]) -> Iterator[Problem]:
    """The problems of unmet needs. The missing libraries share one line."""
    needs = list(dict.fromkeys(needs))
    if names := [each.library for each in needs if each.kind == "missing-library"]:
        yield Problem("missing-library", f"a library is missing: {some(names)}")
    others = (each for each in needs if each.kind != "missing-library")
    yield from dict.fromkeys(Problem(e.kind, f"it {e.text}", advice=e.advice) for e in others)


def without_code(codes: Iterable[str], gpus: Sequence[Gpu]) -> Iterator[Problem]:
    """The problems of GPUs that no compiled code runs on.

    A machine may have a small GPU for its screen, so one that is served is enough to work.
    """
    held = gpu.ordered(codes)
    if held and (unserved := [each for each in gpus if not each.architecture.runs(held)]):
        text = f"no code for the GPU {some(map(str, unserved))}: it has {some(held, 12)}"
        yield Problem("gpu", text, "misfit" if len(unserved) == len(gpus) else "risk")
