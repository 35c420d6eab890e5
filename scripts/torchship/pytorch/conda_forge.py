"""conda-forge's own CPU builds of torch. py-rattler is imported only once they are asked for."""

from __future__ import annotations

import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from torchship.core.errors import NoMatchError
from torchship.environment.lock import Package
from torchship.model.cell import Platform, Python, Torch
from torchship.pytorch import companions
from torchship.pytorch.wanted import Wanted

_FILE_NAME = re.compile(r"pytorch-(?P<version>[^-]+)-(?P<build>[^-]+?)\.(?:conda|tar\.bz2)")


@dataclass(frozen=True)
class Build:
    version: Version
    python: Python
    record: Package


class Source:
    def __init__(self, channels: Sequence[str]) -> None:
        self._channels = tuple(channels)
        self._records: dict[tuple[str, Platform], list[Package]] = {}
        self._searching = threading.Lock()

    def builds(self, wanted: Wanted) -> list[Build]:
        """The builds that meet the request, best first. Raises if there is none."""
        if wanted.variant.is_gpu:
            raise NoMatchError("only its CPU builds are used")
        every = [
            Build(version, python, record)
            for record in self._search("pytorch", wanted.platform)
            if record.build.startswith("cpu")
            and (version := _version(record))
            and (python := _python(record))
        ]
        fitting = [b for b in every if not wanted.python or _same(b.python, wanted.python)]
        found = [build for build in fitting if wanted.spec.admits(build.version)]
        if not found:
            versions = sorted({build.version for build in fitting}, reverse=True)[:5]
            offer = f"its newest versions are {', '.join(map(str, versions))}"
            raise NoMatchError(f"for this Python {offer if versions else 'it has none'}")
        # The generic build does without MKL, which is larger than torch itself.
        return sorted(
            found,
            key=lambda b: (b.version, "mkl" not in b.record.build, b.record.build_number),
            reverse=True,
        )

    def choose(self, wanted: Wanted, wishes: Sequence[Requirement]) -> Torch:
        obstacle = ""
        for build in self.builds(wanted):
            if not self._has_its_library(build, wanted.platform):
                continue
            found = [(wish, self._companion(wish, build, wanted.platform)) for wish in wishes]
            if missing := [wish for wish, version in found if version is None]:
                obstacle = obstacle or f"no {missing[0]} goes with torch {build.version}"
                continue
            return Torch(
                build.record.version,
                source="conda-forge",
                url=build.record.file,
                sha256=build.record.sha256,
                companions=tuple(companions.pin(wish, version) for wish, version in found),
            )
        raise NoMatchError(obstacle or "it lacks the libtorch that its pytorch needs")

    def _search(self, name: str, platform: Platform) -> list[Package]:
        from torchship.environment import conda

        with self._searching:
            if (name, platform) not in self._records:
                self._records[name, platform] = conda.search(name, platform, self._channels)
        return self._records[name, platform]

    def _has_its_library(self, build: Build, platform: Platform) -> bool:
        """Whether the libtorch that it needs is there.

        A mirror may hold only a part of a release.
        """
        return not _needs(build.record, "libtorch") or any(
            _admits(build.record, library) for library in self._search("libtorch", platform)
        )

    def _companion(self, wish: Requirement, build: Build, platform: Platform) -> Version | None:
        return max(
            (
                version
                for record in self._search(wish.name, platform)
                if (version := _version(record))
                and version in wish.specifier
                and _same(_python(record) or build.python, build.python)
                and _admits(record, build.record)
            ),
            default=None,
        )


def packages(torch: Torch) -> tuple[str, ...]:
    """The conda specs that give this very build and its companions."""
    found = _FILE_NAME.fullmatch(torch.url)
    pytorch = f"pytorch =={torch.version} {found['build'] if found else 'cpu*'}"
    pins = companions.parse(torch.companions)
    return (pytorch, *(f"{pin.name} {pin.specifier}" for pin in pins))


def _version(record: Package) -> Version | None:
    try:
        return Version(record.version)
    except InvalidVersion:
        return None


def _python(record: Package) -> Python | None:
    found = re.search(r"\b3\.(\d+)\.\* \*_cp\d+(t?)", " ".join(_needs(record, "python_abi")))
    return Python(int(found[1]), bool(found[2])) if found else None


def _same(one: Python, other: Python) -> bool:
    return one.abi_tag == other.abi_tag


def _needs(record: Package, name: str) -> list[str]:
    return [need for need in record.depends if re.split(r"[\s\[=<>]", need)[0] == name]


def _admits(record: Package, other: Package) -> bool:
    from torchship.environment import conda

    return all(conda.satisfies([other], need) for need in _needs(record, other.name))
