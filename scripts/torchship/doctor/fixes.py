"""The commands that mend a package. The first leaves torch as it is, where anything can."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from torchship.core import report
from torchship.doctor.index import FittingVersion, PublishedIndex
from torchship.doctor.installation import Installation
from torchship.doctor.package import InstalledPackage
from torchship.doctor.verdict import Cause, Verdict
from torchship.model import requirements, versions
from torchship.model.accelerators import ACCELERATORS
from torchship.model.cell import Variant
from torchship.pytorch.commands import OFFICIAL_INDEX

_OF_TORCH: set[Cause] = {"another-torch", "variant", "another-cuda", "cxx11-abi", "openmp"}
_OF_THE_INSTALL: set[Cause] = {"unreadable", "another-python", "processor"}
_OF_THE_MACHINE: set[Cause] = {"gpu", "glibc"}
_OF_NUMPY: set[Cause] = {"new-numpy", "old-numpy"}
# Without --no-deps, pip would also install torch again, and perhaps another build of it.
_REPLACE = ("--force-reinstall", "--no-deps")
# pip keeps the wheels that it builds, whichever torch they were built against.
_BUILD = (*_REPLACE, "--no-build-isolation", "--no-cache-dir")
_NAME = re.compile(r"[a-z0-9][a-z0-9._-]*", re.IGNORECASE)


@dataclass(frozen=True)
class Mend:
    """One way to fix a package.

    `why` is a sentence, and `command` is for a POSIX shell. Some mends are only a sentence.
    """

    why: str
    command: str = ""


@dataclass(frozen=True)
class _Mender:
    verdict: Verdict
    installation: Installation

    @property
    def package(self) -> InstalledPackage:
        return self.verdict.package

    @property
    def uses_uv(self) -> bool:
        """Whether the commands are for uv. An environment that uv filled may have no pip."""
        return "uv" in (self.package.installer, self.installation.torch.installer)

    def pip(self, *arguments: str) -> str:
        python = str(self.installation.layout.program)
        if self.uses_uv:
            # uv lets a mirror in UV_DEFAULT_INDEX outrank --index-url.
            words = ("--default-index" if each == "--index-url" else each for each in arguments)
            return shlex.join(["uv", "pip", "install", "--python", python, *words])
        return shlex.join([python, "-m", "pip", "install", *arguments])

    def conda(self, *arguments: str) -> str:
        prefix = str(self.installation.layout.conda)
        return shlex.join(["conda", "install", "--prefix", prefix, *arguments])

    @property
    def torch_pin(self) -> str:
        return f"torch=={self.installation.torch.version}"

    @property
    def torch_source(self) -> tuple[str, ...] | None:
        """The arguments that lead to the installed torch's index. None if it has none."""
        torch = self.installation.torch
        try:
            version = Version(torch.version)
        except InvalidVersion:
            return None
        if torch.conda_name or torch.source or versions.is_source_build(version):
            return None
        if not version.local:
            return ()
        labelled = versions.label_variant(version.local)
        return _official(labelled, versions.channel_of(version)) if labelled else None

    def rebuild(self) -> Mend:
        package, variables = self.package, ""
        if "gpu" in self.verdict.causes:
            gpus = [each.architecture for each in self.installation.usable_gpus]
            name = ACCELERATORS[gpus[0].kind].architecture_variable
            variables = f"{name}={shlex.quote(';'.join(dict.fromkeys(e.name for e in gpus)))} "
        why = "Build it here, against this torch."
        if not package.info:
            return Mend(why)
        if package.editable:
            what: tuple[str, ...] = ("--editable", package.source)
        elif package.source:
            what = (package.source,)
        else:
            what = ("--no-binary", package.name, f"{package.name}=={package.public_version}")
            why += " Without a source distribution, name a checkout instead."
        if package.source and "://" not in package.source:
            why += " First delete its `build` folder, whose objects would be used again."
        return Mend(why, variables + self.pip(*_BUILD, *what))

    def reinstall(self) -> Mend:
        package, why = self.package, "Install it again."
        if package.conda_name:
            return Mend(why, self.conda("--force-reinstall", package.conda_name))
        if package.name == "torch":
            if (source := self.torch_source) is None:
                return Mend(why)
            return Mend(why, self.pip("--force-reinstall", self.torch_pin, *source))
        if package.is_built_here:
            return self.rebuild()
        is_companion = package.name in requirements.COMPANIONS
        source = self.torch_source if is_companion else ()
        return Mend(why, self.pip(*_REPLACE, f"{package.name}=={package.version}", *source or ()))

    def another_build(self) -> Mend:
        """Get another build of the package, for the torch that is there."""
        package, torch, source = self.package, self.installation.torch, self.torch_source
        why = "Install a build for this torch."
        is_companion = package.name in requirements.COMPANIONS
        if package.conda_name or (torch.conda_name and is_companion):
            pin = f"pytorch={torch.public_version}"
            why = why if torch.conda_name else "Have conda install both, in place of pip's torch."
            return Mend(
                why, self.conda("--force-reinstall", package.conda_name or package.name, pin)
            )
        if source is None or package.is_built_here:
            return self.rebuild()
        where = source if is_companion else ()
        if package.name == "torchaudio":
            # Its versions follow torch's, but its newest has no requirement that says so.
            minor = self.installation.exports.minor
            newest = f"torchaudio<{minor.major}.{minor.minor + 1}"
            for (name, version), needed in requirements.UNDERSTATED.items():
                fits = requirements.admits(SpecifierSet(needed), torch.version)
                if name == package.name and not fits:
                    newest += f",!={version}"
            return Mend(why, self.pip(*_REPLACE, newest, *where))
        if (
            is_companion
            and not self.verdict.wanted_torch
            and "another-torch" not in self.verdict.causes
        ):
            return Mend(
                why, self.pip(*_REPLACE, f"{package.name}=={package.public_version}", *where)
            )
        if is_companion or self.verdict.wanted_torch:
            return self.another_release(*where)
        return self.rebuild()

    def another_release(self, *where: str) -> Mend:
        name = self.package.name
        # uv's --upgrade is for the dependencies too.
        upgrade = f"--upgrade-package={name}" if self.uses_uv else "--upgrade"
        why = "Have the installer look for a release that allows this torch."
        return Mend(why, self.pip(upgrade, name, self.torch_pin, *where))

    def another_requirement(self) -> Mend:
        """The fix for a package that only its requirement makes a misfit.

        Nothing is wrong with its files, so to build it again would change nothing.
        """
        package = self.package
        if package.source:
            return Mend("Update its sources to a version that allows this torch.")
        if package.conda_name or package.name in requirements.COMPANIONS:
            return self.another_build()
        return self.another_release()

    def another_numpy(self) -> Iterator[Mend]:
        causes = {each.cause for each in self.verdict.problems}
        packages = self.installation.inventory.packages
        by_conda = any(each.name == "numpy" and each.conda_name for each in packages)
        install = self.conda if by_conda else self.pip
        if "new-numpy" in causes:
            why = "Install the NumPy that it was compiled for, unless it has a release for NumPy 2."
            yield Mend(why, install("numpy<2"))
        elif "old-numpy" in causes:
            newer = f"numpy>{self.installation.numpy}" if self.installation.numpy else "numpy"
            yield Mend("Install the newest NumPy.", install(newer))

    def another_torch(self) -> Iterator[Mend]:
        wanted, built = self.verdict.wanted_torch, self.package.variant
        differs = built and self.verdict.fails and self.verdict.causes & {"variant", "another-cuda"}
        if self.installation.torch.conda_name or not (wanted or differs):
            return
        source = _official(built, "release") if built and differs else self.torch_source
        if ".dev" not in wanted and source is not None:
            pin = wanted or f"=={self.installation.torch.public_version}+{built}"
            why = "Install the torch that it was built for. Other packages may then not fit."
            yield Mend(why, self.pip(f"torch{pin}", *source))

    def from_index(self, offer: FittingVersion) -> Mend:
        pin = f"{self.package.name}=={offer.version}"
        why = "Install the index's wheel for this torch."
        return Mend(why, self.pip(*_REPLACE, pin, "--index-url", offer.url))


def _official(variant: Variant, channel: str) -> tuple[str, ...]:
    return "--index-url", f"{OFFICIAL_INDEX}/{versions.channel_folder(channel)}{variant}"


def _commands(mender: _Mender, index: PublishedIndex | None) -> Iterator[Mend]:
    causes, package = mender.verdict.causes, mender.package
    if package.name == "torch":
        problems = (each for each in mender.verdict.problems if each.level != "unjudged")
        if any(not each.advice and each.cause not in _OF_NUMPY for each in problems):
            yield mender.reinstall()
        return
    if index and causes & (_OF_TORCH | _OF_THE_INSTALL):
        if offer := index.offer(package.name, mender.installation):
            yield mender.from_index(offer)
            return
        report.info(f"The index has no wheel of {package.name} for this torch and this Python.")
    if causes & _OF_TORCH:
        yield mender.another_build()
        yield from mender.another_torch()
    elif causes & _OF_THE_INSTALL:
        yield mender.reinstall()
    elif causes & _OF_THE_MACHINE or ("undefined-symbol" in causes and mender.verdict.fails):
        yield mender.rebuild()
    elif "requirement" in causes:
        yield mender.another_requirement()
        yield from mender.another_torch()


def of(verdict: Verdict, installation: Installation, index: PublishedIndex | None) -> list[Mend]:
    package = verdict.package
    # A name from a damaged record could otherwise be taken for an option.
    named = _NAME.fullmatch(package.name) and not package.source.startswith("-")
    # No installer would remove a file that it did not record.
    is_stray = any(each.cause == "unrecorded" for each in verdict.problems)
    mender = _Mender(verdict, installation)
    mends = list(_commands(mender, index)) if named and not is_stray else []
    mends += mender.another_numpy()
    advice = [each.advice for each in verdict.problems if each.advice]
    if "missing-library" in verdict.causes and package.name != "torch":
        advice.append("Install what is missing, or add its folder to LD_LIBRARY_PATH.")
    return [*mends, *map(Mend, dict.fromkeys(advice))]
