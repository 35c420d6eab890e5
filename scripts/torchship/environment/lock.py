"""The lock: exact packages that a later job installs with no solve."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Literal

from torchship.core import files, stored
from torchship.model.cell import Compiler, Platform, Torch


@dataclass(frozen=True)
class Package:
    """One exact conda package.

    `channel` is a name where it has one, so that a lock follows a mirror.
    """

    name: str
    version: str
    build: str
    build_number: int
    channel: str
    subdir: str
    file: str
    sha256: str
    size: int = 0
    noarch: Literal["", "python", "generic"] = ""
    site_packages: str = ""
    depends: tuple[str, ...] = ()

    @property
    def stem(self) -> str:
        return f"{self.name}-{self.version}-{self.build}"


@dataclass(frozen=True)
class Lock:
    FORMAT: ClassVar[int] = 1

    platform: Platform
    packages: tuple[Package, ...]
    compiler: Compiler = field(default_factory=lambda: Compiler("none"))
    # What was installed with pip or uv, by name.
    python_packages: Mapping[str, str] = field(default_factory=dict)
    torch: Torch | None = None
    # What identifies each of them that came from an address or a file, and not from an index.
    python_origins: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        """Refuse a damaged entry, since its texts become paths and addresses."""
        for each in self.packages:
            named = (each.name, each.version, each.build, each.subdir, each.file)
            if not (
                all(re.fullmatch(r"\w[\w.+!-]*", text, re.ASCII) for text in named)
                and re.fullmatch(r"([0-9a-f]{64})?", each.sha256)
                and all((each.channel, *each.depends))
                and min(each.build_number, each.size) >= 0
            ):
                raise ValueError(f"the entry of {each.name} is damaged")

    @property
    def fingerprint(self) -> str:
        return files.fingerprint(sorted((each.stem, each.sha256) for each in self.packages))

    def package(self, name: str) -> Package | None:
        return next((each for each in self.packages if each.name == name), None)

    @property
    def pins(self) -> list[str]:
        return [f"{name}=={version}" for name, version in sorted(self.python_packages.items())]

    def write(self, path: Path) -> None:
        packages = tuple(sorted(self.packages, key=lambda each: each.name))
        by_name = dict(sorted(self.python_packages.items()))
        stored.write(path, replace(self, packages=packages, python_packages=by_name), indent=1)


def read(path: Path) -> Lock:
    fix = "Remove it, and torchship writes a new one."
    return stored.read(Lock, path, "This is not a torchship lock.", fix)
