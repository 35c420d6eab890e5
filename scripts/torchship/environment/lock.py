"""The lock: exact packages that a later job installs with no solve."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from torchship.core import documents, files
from torchship.core.errors import BadInputError
from torchship.model.cell import Compiler, Platform, Torch

FORMAT = 1


@dataclass(frozen=True)
class Package:
    """`channel` is a name where it has one, so that a lock follows a mirror."""

    name: str
    version: str
    build: str
    build_number: int
    channel: str
    subdir: str
    file: str
    sha256: str
    size: int = 0
    noarch: str = ""
    site_packages: str = ""
    depends: tuple[str, ...] = ()

    @property
    def stem(self) -> str:
        return f"{self.name}-{self.version}-{self.build}"


@dataclass(frozen=True)
class Lock:
    platform: Platform
    packages: tuple[Package, ...]
    compiler: Compiler = field(default_factory=lambda: Compiler("none"))
    # What was installed with pip or uv, by name.
    python_packages: Mapping[str, str] = field(default_factory=dict)
    torch: Torch | None = None

    @property
    def fingerprint(self) -> str:
        return files.fingerprint(sorted((each.stem, each.sha256) for each in self.packages))

    def package(self, name: str) -> Package | None:
        return next((each for each in self.packages if each.name == name), None)

    @property
    def pins(self) -> list[str]:
        return [f"{name}=={version}" for name, version in sorted(self.python_packages.items())]

    def write(self, path: Path) -> None:
        document = {
            "format": FORMAT,
            "platform": str(self.platform),
            "compiler": str(self.compiler),
            "torch": self.torch.to_json() if self.torch else None,
            "python_packages": dict(sorted(self.python_packages.items())),
            "packages": [asdict(each) for each in sorted(self.packages, key=lambda p: p.name)],
        }
        files.write_text(path, json.dumps(document, indent=1) + "\n")


def _package(entry: Mapping[str, Any]) -> Package:
    package = Package(**{**entry, "depends": tuple(entry.get("depends", ()))})
    named = (package.name, package.version, package.build, package.subdir, package.file)
    if not (
        all(re.fullmatch(r"\w[\w.+!-]*", text, re.ASCII) for text in named)
        and re.fullmatch(r"([0-9a-f]{64})?", package.sha256)
        and all(isinstance(text, str) and text for text in (package.channel, *package.depends))
        and all(isinstance(n, int) and n >= 0 for n in (package.build_number, package.size))
        and package.noarch in ("", "python", "generic")
    ):
        raise ValueError(f"the entry of {package.name} is damaged")
    return package


def read(path: Path) -> Lock:
    document = documents.parse_json(files.read_text(path), path)
    fix = "Remove it, and torchship writes a new one."
    try:
        if document["format"] > FORMAT:
            raise BadInputError(
                f"This lock has format {document['format']}, and this torchship reads {FORMAT}.",
                fix="Use a newer torchship.",
                file=path,
            )
        return Lock(
            Platform.parse(document["platform"]),
            tuple(map(_package, document["packages"])),
            Compiler.parse(document["compiler"]),
            {str(name): str(version) for name, version in document["python_packages"].items()},
            Torch.from_json(document["torch"]) if document["torch"] else None,
        )
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise BadInputError(
            f"This is not a torchship lock ({error}).", fix=fix, file=path
        ) from error
