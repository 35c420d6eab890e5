"""A wheel as a folder or an index page lists it."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import BuildTag, parse_wheel_filename
from packaging.version import Version

from torchship.core import cache, files
from torchship.model.cell import Platform, Python
from torchship.model.wheel import WheelName, allows


@dataclass(frozen=True)
class Link:
    """One listed wheel.

    It lies at `path`, or else at `url`. `named` marks one that came through torch-wheels.
    """

    filename: str
    url: str = ""
    path: Path | None = None
    sha256: str = ""
    size: int = 0
    requires_python: str = ""
    yanked: bool = False
    named: bool = False

    @functools.cached_property
    def name(self) -> WheelName:
        return WheelName.parse(self.filename)

    @property
    def project(self) -> str:
        return self.name.project

    @functools.cached_property
    def version(self) -> Version:
        return Version(self.name.version)

    @property
    def address(self) -> str:
        """Its address for a requirement, with the hash if that is known."""
        if self.path:
            return self.path.as_uri()
        return f"{self.url}#sha256={self.sha256}" if self.sha256 else self.url

    @property
    def rank(self) -> tuple[Version, BuildTag]:
        return self.version, parse_wheel_filename(self.filename)[2]

    @property
    def pythons(self) -> set[Python]:
        """The Pythons that its tags name outright."""
        found = (re.fullmatch(r"cp3(\d+)(t?)", tag.abi) for tag in self.name.tags)
        return {Python(int(match[1]), bool(match[2])) for match in found if match}

    def fits(self, python: Python | None, platform: Platform) -> bool:
        """Whether it installs there. With no Python, whether it fits the platform for any."""
        allowed = python is None or allows(self.requires_python, python)
        return allowed and self.name.serves(python, platform)

    def digest(self) -> str:
        """The SHA-256, or '' where the index gives none."""
        return _file_digest(self.path) if self.path else self.sha256


def is_wheel_name(filename: str) -> bool:
    try:
        parse_wheel_filename(filename)
    except ValueError:
        return False
    return True


def newest_first(wheels: list[Link]) -> list[Link]:
    """The wheels, sorted. Equals keep their order, so the first place that holds a wheel wins."""
    return sorted(wheels, key=lambda wheel: wheel.rank, reverse=True)


def _file_digest(path: Path) -> str:
    """The file's SHA-256.

    Hashing torch takes as long as installing it, so an untouched file is hashed once.
    """
    status = path.stat()
    key = files.fingerprint(
        path.resolve(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    )
    memo = cache.TORCH_HASHES.folder() / key
    if not memo.exists():
        files.write_text(memo, files.sha256(path))
    return memo.read_text()
