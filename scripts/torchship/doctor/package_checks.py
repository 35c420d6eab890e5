"""Whether the binaries of one package fit the installed torch, the system and the GPUs."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from packaging.specifiers import SpecifierSet

from torchship.doctor import importable, loads, numpy_abi, verdict
from torchship.doctor.binary_reader import BinaryReader
from torchship.doctor.installation import Installation
from torchship.doctor.package import InstalledPackage
from torchship.doctor.verdict import Problem, Verdict
from torchship.model import requirements
from torchship.model.record import MergedBuild
from torchship.platforms.interfaces import Unmet
from torchship.wheel import causes, torch_symbols
from torchship.wheelfile import merged
from torchship.wheelfile.contents import Binary, Contents
from torchship.wheelfile.torch_use import TorchUse

# On import, these compare their CUDA's major with torch's, and refuse to go on if it differs.
# The releases in the range compare the minor too.
_COMPARE_CUDA = {"torchvision": None, "torchaudio": SpecifierSet("<2.11.1")}


@dataclass(frozen=True)
class _Judge:
    package: InstalledPackage
    installation: Installation

    def users(self, found: Sequence[Binary], use: TorchUse) -> list[Binary]:
        def is_user(binary: Binary) -> bool:
            libraries = map(self.installation.binaries.library, binary.linking.needed)
            linked = any(each.is_torch for each in libraries)
            return linked or not (use.cpp | use.stable).isdisjoint(binary.linking.imports)

        return list(filter(is_user, found))

    def lacking(self, found: Sequence[Binary], use: TorchUse) -> torch_symbols.Lacking:
        """What torch lacks of the binaries' needs.

        Where a binary names no library for a symbol, only its name can lay it on torch.
        """
        contents, torch = Contents(binaries=list(found)), self.installation.exports
        lacking = torch_symbols.lacking(contents, use, torch, self.installation.binaries)
        if torch.by_library:
            return lacking
        return replace(lacking, symbols=lacking.symbols & (use.cpp | use.stable) | lacking.openmp)

    def _cuda(self, users: Sequence[Binary]) -> tuple[int, ...]:
        """The version of CUDA that it was built with, as far as it tells."""
        labelled = self.package.variant
        if labelled and labelled.kind == "cuda":
            return labelled.version
        names = (name for each in users for name in each.linking.needed)
        majors = {self.installation.binaries.library(name).cuda or 0 for name in names} - {0}
        return (
            ()
            if majors & set(self.installation.variant.version[:1])
            else tuple(sorted(majors)[-1:])
        )

    def another_cuda(self, users: Sequence[Binary], unmet: Sequence[Unmet]) -> Iterator[Problem]:
        theirs, own = self.installation.variant, self._cuda(users)
        exacting = _COMPARE_CUDA.get(self.package.name)
        with_minor = exacting and requirements.admits(exacting, self.package.public_version)
        compared = min(len(own), 2 if with_minor else 1)
        if theirs.kind != "cuda" or own[:compared] == theirs.version[:compared]:
            return
        number = ".".join(map(str, own))
        text = f"another CUDA: it was built for {number}, and torch for {theirs.number}"
        libraries = (self.installation.binaries.library(each.library) for each in unmet)
        if self.package.name in _COMPARE_CUDA or any(each.gpu == "cuda" for each in libraries):
            yield Problem("another-cuda", text)
        else:
            yield Problem("another-cuda", f"{text}, so two runtimes are loaded", "risk")

    def required_torch(self) -> str:
        """Its requirement on torch if that shuts out the installed one, or else ''."""
        installation = self.installation
        declared = requirements.combined(
            self.package.on_torch(installation.python, installation.target)
        )
        fits = not declared or requirements.admits(declared, installation.exports.version)
        return "" if fits else str(declared)

    def requirement(self) -> Iterator[Problem]:
        if required := self.required_torch():
            text = (
                f"it requires torch{required}, and {self.installation.exports.version} is installed"
            )
            yield Problem("requirement", text, "risk")

    def wanted_torch(self, use: TorchUse) -> str:
        """The same as `required_torch`, but also going by its binaries."""
        installation, record = self.installation, self.package.record
        if required := self.required_torch():
            return required
        if use.stable_only and use.newest_known[0] > installation.exports.minor:
            return f">={use.newest_known[0]}"
        if use.minors and installation.exports.minor not in use.served:
            return f"=={use.served[-1]}.*"
        if use.cpp and record and record.torch.minor != str(installation.exports.minor):
            return f"=={record.torch.public_version}"
        return ""

    def risks(self, use: TorchUse, wanted: str) -> Iterator[Problem]:
        """What may still go wrong in a package whose binaries do load."""
        if wanted and use.cpp:
            text = (
                f"another torch: it is for torch{wanted}. Its binaries load, but may crash or "
                "compute wrongly"
            )
            yield Problem("another-torch", text, "risk")
        else:
            yield from self.requirement()
        own, theirs = self.package.variant, self.installation.variant
        if own and not own.is_gpu and theirs.is_gpu:
            text = f"it was built for the CPU, and torch for {theirs}, so it has no GPU kernels"
            yield Problem("variant", text, "risk")


def _judge(judge: _Judge, reader: BinaryReader, found: Sequence[Binary]) -> Verdict:
    package, installation = judge.package, judge.installation
    torch, binaries = installation.exports, installation.binaries
    use = binaries.torch_use(Contents(binaries=list(found)))
    for_this_torch = [b for b in found if use.minors.get(b.member) in (None, torch.minor)]
    lacking = judge.lacking(found, use)
    outcomes = loads.of(for_this_torch, lacking, package, installation)
    passed_over = importable.alternatives(outcomes, use)
    left_out = passed_over.keys() | importable.repeats(outcomes)
    loaded = [each for each in for_this_torch if each.member not in left_out]
    if left_out:
        lacking = judge.lacking(loaded, use)
    chosen = [outcomes[each.member] for each in loaded]

    wanted = judge.wanted_torch(use)
    built = package.record.torch.version if package.record else wanted and f"torch{wanted}"
    explained = causes.explain(use, torch, lacking, binaries, built=built, subject="it")
    problems = [Problem(each.kind, each.text) for each in explained]
    needs = [need for each in chosen for need in each.unmet]
    problems += judge.another_cuda(judge.users(loaded, use), needs)
    if any(e.cause in ("variant", "another-cuda") and e.level == "misfit" for e in problems):
        needs = [each for each in needs if not binaries.library(each.library).gpu]
    problems += (*verdict.unmet(needs), *filter(None, passed_over.values()))
    # Beside another torch, these are most likely of what that one had built in.
    symbols = {name for each in chosen if not each.lacks_torch for name in each.undefined}
    problems += loads.undefined(symbols, package, installation)
    problems += numpy_abi.of_package(loaded, reader, installation)
    codes = (code for each in loaded if not each.is_vendored for code in each.gpu_architectures)
    problems += verdict.without_code(codes, installation.usable_gpus)
    if not any(each.level == "misfit" for each in problems):
        problems += judge.risks(use, wanted)
        problems += [] if installation.loader else [loads.OTHER_SYSTEM]
    failing = tuple(each.member for each in loaded if outcomes[each.member].fails)
    missing = tuple(sorted(lacking.symbols))
    replaced = tuple(member for member, doubt in passed_over.items() if not doubt)
    return Verdict(package, tuple(problems), failing, missing, wanted, replaced)


def _of_its_files(
    package: InstalledPackage, reader: BinaryReader, found: Sequence[Binary], strays: Sequence[str]
) -> Iterator[Problem]:
    yield from verdict.unreadable(package, reader.faults)
    names = {each.name.partition(".")[0] for each in found}
    if foreign := [
        m for m in reader.foreign if posixpath.basename(m).partition(".")[0] not in names
    ]:
        yield Problem("processor", f"another system: {foreign[0]} is not for this one")
    for member in strays:
        text = f"{member} was not installed with it, and Python imports that in place of its own"
        yield Problem("unrecorded", text, "risk", f"Delete {member}, then run doctor again.")
    is_compiled = any(not tag.endswith("-any") for tag in package.tags)
    if package.editable and is_compiled and not (package.libraries or package.fault):
        text = "it was built with binaries, and none was found in its folders"
        yield Problem("no-binaries", text, "unjudged")


def _without_build(
    package: InstalledPackage, installation: Installation, builds: Sequence[MergedBuild]
) -> Verdict:
    """The verdict on a merged wheel that will refuse to import."""
    version, holds = installation.exports.version, f"it holds builds for {merged.holds(builds)}"
    fitting = [e for e in builds if merged.build_for([e], version, e.record.variants[0])]
    nearest = (fitting or builds)[-1]
    if not fitting:
        problem = Problem("another-torch", f"another torch: {holds}")
    elif installation.variant.kind == nearest.record.torch.variant.kind:
        problem = Problem("another-cuda", f"another CUDA: {holds}")
    else:
        problem = Problem("variant", f"another variant: {holds}")
    wanted = "" if fitting else nearest.torches
    return Verdict(package.as_built(nearest), (problem,), wanted_torch=wanted)


def examine(package: InstalledPackage, installation: Installation) -> Verdict | list[Problem]:
    """The verdict on a package.

    For one that does not use torch, only what could not be read of it.
    """
    if package.record and (builds := package.record.builds):
        build = merged.build_for(builds, installation.exports.version, installation.variant)
        if build is None:
            return _without_build(package, installation, builds)
        package = package.as_built(build)
    strays = importable.unrecorded(package, installation)
    package = replace(package, libraries={**package.libraries, **strays})
    reader, judge = BinaryReader(package, installation), _Judge(package, installation)
    if not (package.names_torch or reader.may_use_torch()):
        return list(verdict.unreadable(package, reader.faults))
    found = reader.everything()
    faults = tuple(_of_its_files(package, reader, found, list(strays)))
    use = installation.binaries.torch_use(Contents(binaries=found))
    if use.holds_torch:
        text = "another torch: it holds its own copy of torch's libraries, which may clash"
        return Verdict(package, (*faults, Problem("another-torch", text, "risk")))
    usable, problems = importable.among(found, installation)
    if judge.users(found, use):
        judged = _judge(judge, reader, usable)
        return replace(judged, problems=(*faults, *problems, *judged.problems))
    if not package.on_torch(installation.python, installation.target):
        return [each for each in faults if each.level == "unreadable"]
    others = (*faults, *numpy_abi.of_package(usable, reader, installation), *judge.requirement())
    return Verdict(package, others, wanted_torch=judge.required_torch()) if others else []
