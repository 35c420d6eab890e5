"""The wheels to merge: which torch each is for, and which of them belong together."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from torchship import platforms
from torchship.core import threads
from torchship.core.errors import BadInputError
from torchship.model import requirements
from torchship.model.cell import Torch, Variant
from torchship.model.record import BuildRecord, MergedBuild
from torchship.model.wheel import WheelInfo
from torchship.wheel import audit
from torchship.wheelfile import archive
from torchship.wheelfile.contents import Contents
from torchship.wheelfile.torch_use import minor_in

# The merged wheel gets a new RECORD and name, which would hide these faults from its own audit.
_OF_THE_ARCHIVE = ("binary", "build-record", "metadata", "name", "record", "tags")
# More than torch has ever released of one minor.
_PATCHES = 5


@dataclass(frozen=True)
class Part:
    """One wheel, and the build that it becomes."""

    info: WheelInfo
    contents: Contents
    build: MergedBuild


def require_same(what: str, values: Mapping[Path, object], fix: str) -> None:
    if len(set(map(str, values.values()))) > 1:
        raise BadInputError(
            f"These wheels cannot be merged, because they differ in {what}.",
            details=[f"{path}: {value or 'none'}" for path, value in values.items()],
            fix=fix,
        )


def _refuse(info: WheelInfo, reason: str, fix: str) -> BadInputError:
    return BadInputError(f"{info.path} cannot be merged: {reason}.", fix=fix)


def groups(paths: Iterable[Path]) -> list[list[WheelInfo]]:
    """The wheels of each Python and platform."""
    found: dict[object, list[WheelInfo]] = defaultdict(list)
    infos = list(map(archive.read_info, paths))
    for info in infos:
        name = info.file_name
        if info.builds:
            raise _refuse(info, "it is merged already", "Give the wheels that it was made from.")
        if not name.target or name.target.system != "linux":
            fix = "Leave it out. A pure wheel needs no merging, and only Linux's can be merged."
            raise _refuse(info, f"it is tagged {name.platform}", fix)
        found[name.abi if name.abi == "abi3" else (name.python, name.abi), name.target].append(info)
    releases = {each.path: f"{each.name} {each.version.public}" for each in infos}
    require_same("name or version", releases, "Give the builds of one release.")
    if len(found) == len(infos):
        tags = {e.path: f"{e.file_name.abi} on {e.platform}" for e in infos}
        require_same("Python or platform", tags, "Give several builds for the same ones.")
    return list(found.values())


def _stated_variant(info: WheelInfo, contents: Contents) -> Variant:
    """The variant by the label, or else by the libraries that the binaries need."""
    library = platforms.binary_format(info.platform).library
    needed = [library(name) for each in contents.binaries for name in each.linking.needed]
    labelled = re.findall(r"cu(1\d)(?!\d)", info.version.local or "")
    majors = set(map(int, labelled)) or {each.cuda for each in needed if each.cuda}
    if len(majors) == 1 and (labelled or not info.labelled_variant):
        return Variant("cuda", (majors.pop(), 0))
    uses_gpu = any(e.gpu for e in needed) or any(e.gpu_architectures for e in contents.binaries)
    if uses_gpu and not info.labelled_variant:
        fix = "Build it with a local label such as +cu130."
        raise _refuse(info, "it uses a GPU, and does not say which CUDA it is for", fix)
    return info.labelled_variant or Variant()


def _stated_record(info: WheelInfo, contents: Contents) -> BuildRecord:
    """What can be known of a wheel that another tool built."""
    allowed = str(info.torch_range())
    minor = requirements.only_minor(allowed) or minor_in(info.version.local or "")
    if not minor and allowed and not platforms.binary_format(info.platform).torch_use(contents).cpp:
        minor = min(requirements.admitted_minors(allowed), default=None)
    if not minor:
        fix = "Run `torchship repair-wheel` on it, which pins the torch that built it."
        raise _refuse(info, "neither its requirements nor its label name one minor of torch", fix)
    torch = Torch(str(minor), _stated_variant(info, contents))
    return BuildRecord(python=info.python, torch=torch, platform=info.platform, torchship="")


def _read(info: WheelInfo) -> Part:
    audited = audit.audit(info.path)
    if faults := [each for each in audited.errors if each.check in _OF_THE_ARCHIVE]:
        raise _refuse(info, faults[0].message.removesuffix("."), faults[0].fix)
    record = info.record or _stated_record(info, audited.contents)
    if record.torch.variant.kind not in ("cpu", "cuda"):
        fix = "Merge the builds for the CPU and CUDA, and publish this one with its label."
        raise _refuse(info, f"it is for {record.torch.variant}", fix)
    build = MergedBuild(record=record, torches=str(info.torch_range()))
    part = Part(info, audited.contents, build)
    return _for_its_minor(part) if audited.torch.cpp else part


def _for_its_minor(part: Part) -> Part:
    build = part.build
    if requirements.only_minor(build.torches):
        return part
    torches = SpecifierSet(build.torches) & f"=={build.record.torch.minor}.*"
    return replace(part, build=replace(build, torches=str(torches)))


def _require_alike(parts: Sequence[Part]) -> None:
    def same(what: str, value: Callable[[Part], object], fix: str, among: Iterable[Part]) -> None:
        require_same(what, {each.info.path: value(each) for each in among}, fix)

    def others(part: Part) -> set[str]:
        info = part.info
        lines = (
            e
            for e in info.requires_dist
            if not requirements.on_torch(e, info.python, info.platform)
        )
        return {str(requirements.parse(each)) for each in lines}

    again = "Build them from the same sources."
    committed = (each for each in parts if each.build.record.commit)
    same("their commit", lambda part: part.build.record.commit, again, committed)
    same("Requires-Python", lambda part: part.info.requires_python, again, parts)
    common = set.intersection(*map(others, parts))
    fix = (
        "One wheel cannot require a package for only some torches. Have every build require the "
        "same, or name the CUDA library in repair-exclude and have your users install it."
    )
    same("their requirements", lambda part: ", ".join(sorted(others(part) - common)), fix, parts)


def read(infos: Sequence[WheelInfo]) -> list[Part]:
    """The parts of one merged wheel, oldest first."""
    parts = threads.each(_read, infos, workers=2)
    parts.sort(key=lambda e: (Version(e.build.record.torch.minor), e.build.record.variants))
    owners: dict[str, Part] = {}
    for part in parts:
        if (owner := owners.setdefault(part.build.name, part)) is not part:
            reason = f"it is for {part.build.name}, and so is {owner.info.path}"
            raise _refuse(part.info, reason, "Give one wheel for each minor of torch and variant.")
    _require_alike(parts)
    if len({each.build.record.torch.minor for each in parts}) > 1:
        return list(map(_for_its_minor, parts))
    return parts


def requirement(parts: Sequence[Part]) -> str:
    """A specifier for just the torches that some part serves."""
    specifiers = [each.build.torches for each in parts]
    if len(set(specifiers)) == 1:
        return specifiers[0]
    releases = {
        minor: {
            patch
            for patch in range(_PATCHES)
            for each in specifiers
            if requirements.admits(SpecifierSet(each), f"{minor}.{patch}")
        }
        for minor in sorted({m for each in specifiers for m in requirements.admitted_minors(each)})
    }
    for part in parts:
        if not releases.get(Version(part.build.record.torch.minor)):
            reason = f"it requires torch{part.build.torches}, which is no release"
            raise _refuse(part.info, reason, "Merge it only with builds for the same torch.")
    if any(map(requirements.is_open, specifiers)):
        return f">={min(releases)}"
    lacking = (f"!={m}.{n}" for m in releases for n in range(_PATCHES) if n not in releases[m])
    return ",".join([requirements.for_minors(list(releases)), *lacking])
