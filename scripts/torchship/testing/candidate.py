"""Finding the wheels to test, and reading what their test needs to know."""

from __future__ import annotations

import functools
import glob
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging import tags
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from torchship.core.errors import BadInputError, NoMatchError
from torchship.model.cell import Python, Variant
from torchship.model.record import BuildRecord
from torchship.model.versions import variant_within
from torchship.wheelfile.archive import Wheel, installed_path

# Folders that `find_packages()` sweeps into a wheel by accident.
_STRAYS = {"test", "tests", "doc", "docs", "example", "examples", "benchmark", "benchmarks"}
_STRAYS |= {"scripts", "tools", "setup", "conftest"}
_SHARED_OBJECT = re.compile(r"\.so(\.\d+)*$")
_MODULE = re.compile(r"(\w+)(?:/.*\.(?:py|so)|\.py|\.(?:cpython[\w-]+|abi3)\.so)")
_TORCH_USE = re.compile(rb"(?:import|from) torch\b|libtorch|libc10")


@dataclass(frozen=True)
class Candidate:
    """`files` are given from site-packages."""

    path: Path
    name: str
    version: Version
    tags: frozenset[tags.Tag]
    files: tuple[str, ...]
    record: BuildRecord | None
    requires_python: SpecifierSet
    torch_requirements: tuple[Requirement, ...]

    @property
    def libraries(self) -> list[str]:
        return [file for file in self.files if _SHARED_OBJECT.search(file)]

    @property
    def packages(self) -> list[str]:
        """The top-level packages and modules."""
        found = {match[1] for file in self.files if (match := _MODULE.fullmatch(file))}
        names = {name for name in found if name.isidentifier() and not name.startswith("__")}
        return sorted(names - _STRAYS or names)

    @property
    def imports(self) -> list[str]:
        """Importing a namespace runs nothing, so the packages inside it take its place."""
        folders = {f.removesuffix("/__init__.py") for f in self.files if f.endswith("/__init__.py")}
        names = []
        for top in self.packages:
            inside = [folder for folder in folders if f"{folder}/".startswith(f"{top}/")]
            depth = min((folder.count("/") for folder in inside), default=0)
            names += sorted(f.replace("/", ".") for f in inside if f.count("/") == depth) or [top]
        return names

    @property
    def variant(self) -> Variant | None:
        if self.record:
            return self.record.torch.variant
        return variant_within(self.version.local or "")

    def fits(self, python: Python) -> bool:
        tagged = bool(self.tags & _supported(python))
        return tagged and self.requires_python.contains(python.full_version)

    def torch_range(self, python: Python) -> SpecifierSet:
        markers = {
            "python_version": python.short,
            "python_full_version": python.full_version,
            "extra": "",
        }
        applying = (
            e for e in self.torch_requirements if not e.marker or e.marker.evaluate(markers)
        )
        return SpecifierSet(",".join(str(each.specifier) for each in applying))

    def uses_torch(self) -> bool:
        """Many libraries leave torch out of their requirements, so their code is searched too."""
        if self.record or self.torch_requirements:
            return True
        with Wheel(self.path) as wheel:
            code = (m for m in wheel.members if m.endswith(".py") or _SHARED_OBJECT.search(m))
            return any(_TORCH_USE.search(chunk) for each in code for chunk in wheel.chunks(each))

    def replaces(self, other: Candidate) -> bool:
        """Whether the two cannot be installed side by side."""
        shared = set(self.files) & set(other.files)
        return self.name == other.name or any(
            f"{top}/__init__.py" in shared for top in self.packages
        )


@functools.cache
def _supported(python: Python) -> frozenset[tags.Tag]:
    version, platforms = (3, python.minor), list(tags.platform_tags())
    return frozenset(tags.cpython_tags(version, [python.abi_tag], platforms)) | frozenset(
        tags.compatible_tags(version, f"cp3{python.minor}", platforms)
    )


def _torch_requirements(lines: Iterable[str]) -> Iterable[Requirement]:
    for line in lines:
        # The installer has the last word on a line that cannot be read.
        with suppress(InvalidRequirement):
            if canonicalize_name((requirement := Requirement(line)).name) == "torch":
                yield requirement


def read(path: Path) -> Candidate:
    with Wheel(path) as wheel:
        requires_python = SpecifierSet()
        with suppress(InvalidSpecifier):
            requires_python = SpecifierSet(",".join(wheel.metadata.all("Requires-Python")))
        return Candidate(
            path.absolute(),
            canonicalize_name(wheel.file_name.name),
            Version(wheel.file_name.version),
            wheel.file_name.tags,
            tuple(sorted(filter(None, map(installed_path, wheel.members)))),
            wheel.record(),
            requires_python,
            tuple(_torch_requirements(wheel.metadata.all("Requires-Dist"))),
        )


def _paths(word: str) -> list[Path]:
    path = Path(word).expanduser()
    if path.exists():
        return [path]
    if glob.escape(word) == word:
        raise BadInputError(f"There is no {word}.", fix="Name a wheel, a folder or a glob.")
    matches = map(Path, sorted(glob.glob(str(path), recursive=True)))
    return [match for match in matches if match.is_dir() or match.suffix == ".whl"]


def find(words: Sequence[str]) -> tuple[list[Path], list[Path]]:
    """The wheels that the words name, and the folders among them."""
    wheels: list[Path] = []
    folders: list[Path] = []
    for word in words:
        paths = _paths(word)
        folders += filter(Path.is_dir, paths)
        found = [
            w for path in paths for w in (sorted(path.rglob("*.whl")) if path.is_dir() else [path])
        ]
        if not found:
            raise NoMatchError(f"There is no wheel in {word}.", fix="Build or download it first.")
        wheels += found
    return list({wheel.resolve(): wheel for wheel in wheels}.values()), folders


def apart_from_torch(found: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The library's wheels, and torch's."""
    torches = [path for path in found if path.name.lower().startswith("torch-")]
    wheels = [path for path in found if path not in torches]
    if not wheels:
        raise NoMatchError("There is no wheel besides torch's.", fix="Name the library's.")
    return wheels, torches
