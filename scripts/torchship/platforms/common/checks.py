"""The faults that a wheel can have on any system. Each system says what its names mean."""

from __future__ import annotations

import fnmatch
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from torchship.model import requirements
from torchship.wheelfile.contents import Binary
from torchship.wheelfile.findings import Finding, Level, Subject, some

REPAIR = "Run `torchship repair-wheel` on it."
_PARALLEL_REGION = frozenset(
    {"GOMP_parallel", "GOMP_parallel_start", "__kmpc_fork_call", "_vcomp_fork"}
)


def matches(name: str, globs: Iterable[str]) -> bool:
    return any(fnmatch.fnmatchcase(name, glob) for glob in globs)


def architecture(subject: Subject, promised: str) -> Iterator[Finding]:
    binaries = subject.contents.binaries
    if others := [each for each in binaries if not each.linking.runs_on(promised)]:
        # A debugger or an emulator may well carry helpers for other machines.
        serious = len(others) == len(binaries) or any(each.is_extension for each in others)
        named = some(f"{each.member} ({each.linking.architecture})" for each in others)
        yield Finding(
            "error" if serious else "warning",
            "platform",
            f"The tag says {promised}, which does not fit {named}.",
            "Build on the machine that the tag names.",
        )


def _may_come_from_a_dependency(subject: Subject) -> bool:
    found = map(requirements.parse, subject.info.requires_dist)
    return any(each and each.name.lower() not in ("torch", "numpy") for each in found)


def missing_libraries(
    subject: Subject,
    lacking: Sequence[tuple[Binary, str]],
    system: str,
    is_surely_loaded: Callable[[Binary], bool],
) -> Iterator[Finding]:
    """The finding for libraries that would not be found.

    `lacking` pairs each library that nothing provides with a binary that needs it.
    """
    if not lacking:
        return
    required = [b for b, name in lacking if posixpath.basename(name) not in b.linking.optional]
    loaded = any(map(is_surely_loaded, required)) and not _may_come_from_a_dependency(subject)
    yield Finding(
        "error" if loaded or (required and subject.record) else "warning",
        "libraries",
        f"Neither the wheel, torch nor {system} has {some(sorted({n for _, n in lacking}), 10)}, "
        f"needed by {some(dict.fromkeys(each.member for each, _ in lacking), 2)}.",
        "Bundle each, or name it in `repair-exclude` if something else installs it.",
    )


def unreached(faults: Sequence[str]) -> Iterator[Finding]:
    """Each of `faults` names a library of the wheel, and the binary that would not find it."""
    if faults:
        yield Finding(
            "warning",
            "libraries",
            f"No RPATH leads to the wheel's own {some(faults, 3)}, so that loads only if the "
            "package has loaded the library first.",
            "Give the library's file the name that is needed, and add its folder to the RPATH.",
        )


def copies_of_torch(subject: Subject, core: re.Pattern[str]) -> Iterator[Finding]:
    copies = [each.member for each in subject.contents.binaries if core.fullmatch(each.name)]
    if copies and subject.wheel.file_name.name.lower() != "torch":
        yield Finding(
            "error" if subject.record else "warning",
            "libraries",
            f"The wheel holds its own {some(copies)}, which clashes with an installed torch's.",
            "Leave torch's libraries out of the wheel.",
        )


def search_paths(subject: Subject, is_sound: Callable[[str], bool], fix: str) -> Iterator[Finding]:
    members: dict[str, list[str]] = {}
    for binary in subject.contents.binaries:
        for entry in dict.fromkeys(binary.linking.search_path):
            if not is_sound(entry):
                members.setdefault(entry, []).append(binary.member)
    for entry, names in members.items():
        level: Level = "error" if subject.record else "warning"
        what = "a folder of the machine that built it"
        if not entry.startswith("/"):
            what = "which depends on the working directory"
        elif re.match(r"(/private)?/(tmp|var/tmp|dev/shm)(/|$)", entry):
            level, what = "error", "where any user could plant a library"
        yield Finding(level, "rpath", f"The RPATH of {some(names)} has {entry!r}, {what}.", fix)


def exports_openmp(binary: Binary) -> bool:
    """Whether it holds an OpenMP runtime, even one that was renamed or linked statically."""
    exports = binary.linking.exports
    return "omp_set_num_threads" in exports and not _PARALLEL_REGION.isdisjoint(exports)


def second_openmp(level: Level, found: Sequence[str], torchs: str) -> Iterator[Finding]:
    """Each of `found` completes 'it ...'."""
    if found:
        yield Finding(
            level,
            "openmp",
            f"The wheel brings a second OpenMP runtime beside torch's: it {some(found)}. "
            "torch.set_num_threads does not reach its threads, and two runtimes may abort.",
            f"Link to {torchs}, which torch brings, and leave that out of the wheel.",
        )
