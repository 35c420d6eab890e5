"""A wheel as a folder or an index page lists it."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from pathlib import Path

from packaging import tags
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import BuildTag, NormalizedName, parse_wheel_filename
from packaging.version import Version

from torchship.core import cache, files
from torchship.model.cell import Platform, Python


@dataclass(frozen=True)
class Wheel:
    """It lies at `path`, or else at `url`. `named` marks one that came through torch-wheels."""

    filename: str
    url: str = ""
    path: Path | None = None
    sha256: str = ""
    size: int = 0
    requires_python: str = ""
    yanked: bool = False
    named: bool = False

    @functools.cached_property
    def _parsed(self) -> tuple[NormalizedName, Version, BuildTag, frozenset[tags.Tag]]:
        return parse_wheel_filename(self.filename)

    @property
    def project(self) -> str:
        return self._parsed[0]

    @property
    def version(self) -> Version:
        return self._parsed[1]

    @property
    def rank(self) -> tuple[Version, BuildTag]:
        return self.version, self._parsed[2]

    @property
    def pure(self) -> bool:
        return all(tag.platform == "any" for tag in self._parsed[3])

    @property
    def pythons(self) -> set[Python]:
        """The Pythons that its tags name outright."""
        found = (re.fullmatch(r"cp3(\d+)(t?)", tag.abi) for tag in self._parsed[3])
        return {Python(int(match[1]), bool(match[2])) for match in found if match}

    def fits(self, python: Python | None, platform: Platform) -> bool:
        """With no Python, whether it fits the platform for any of them."""
        linux = rf"any|(many)?linux\w*_{platform.architecture}"
        fitting = [tag for tag in self._parsed[3] if re.fullmatch(linux, tag.platform)]
        if python is None or not fitting:
            return bool(fitting)
        accepted = _accepted(python)
        return any((tag.interpreter, tag.abi) in accepted for tag in fitting) and _allows(
            self.requires_python, python
        )

    def digest(self) -> str:
        """The SHA-256, or '' where the index gives none."""
        return _file_digest(self.path) if self.path else self.sha256


def is_wheel_name(filename: str) -> bool:
    try:
        parse_wheel_filename(filename)
    except ValueError:
        return False
    return True


def newest_first(wheels: list[Wheel]) -> list[Wheel]:
    """Equals keep their order, so the first place that holds a wheel wins."""
    return sorted(wheels, key=lambda wheel: wheel.rank, reverse=True)


@functools.cache
def _accepted(python: Python) -> frozenset[tuple[str, str]]:
    version = (3, python.minor)
    supported = (
        *tags.cpython_tags(version, [python.abi_tag], ["any"]),
        *tags.compatible_tags(version, f"cp3{python.minor}", ["any"]),
    )
    return frozenset((tag.interpreter, tag.abi) for tag in supported)


@functools.cache
def _allows(requires_python: str, python: Python) -> bool:
    try:
        return SpecifierSet(requires_python).contains(python.full_version)
    except InvalidSpecifier:
        return True


def _file_digest(path: Path) -> str:
    """Hashing torch takes as long as installing it, so an untouched file is hashed once."""
    status = path.stat()
    key = files.fingerprint(
        path.resolve(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    )
    memo = cache.TORCH_HASHES.folder() / key
    if not memo.exists():
        files.write_text(memo, files.sha256(path))
    return memo.read_text()
