"""What a wheel says about itself. The audit, the tests, the docs and publishing all read this."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging import tags
from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag, parse_tag
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import Version

from torchship.core.errors import BadInputError
from torchship.model import requirements
from torchship.model.cell import Platform, Python, Variant
from torchship.model.record import BuildRecord, MergedBuild
from torchship.model.versions import variant_within

# Folders that `find_packages()` sweeps into a wheel by accident.
STRAYS = frozenset(
    {"test", "tests", "doc", "docs", "example", "examples", "benchmark", "benchmarks"}
    | {"scripts", "tools", "setup", "conftest"}
)
_MODULE = re.compile(
    r"(\w+)(?:/.*\.(?:py|so|pyd)|\.py|\.(?:cpython[\w-]+|abi3)\.so|(?:\.cp3[\w-]+)?\.pyd)"
)
# It starts the name of the module that picks a merged wheel's build.
CHOOSER_PREFIX = "_torchship_"
_VARIANT_WHEEL = re.compile(r"([^-]+-[^-]+(-\d[^-]*)?-[^\d-][^-]*-[^-]+-[^-]+)-([0-9a-z._]+)\.whl")
_PYTHONS = [Python(minor) for minor in range(8, 30)]
_PYTHONS += [Python(minor, free_threaded=True) for minor in range(13, 30)]


def require_distribution_name(name: str, advice: str = "") -> None:
    if not re.fullmatch(r"[a-z0-9]([a-z0-9._-]*[a-z0-9])?", name, re.IGNORECASE | re.ASCII):
        raise BadInputError(
            f"{name!r} cannot be a distribution's name.",
            fix=f"Use letters and digits, with '-', '_' or '.' between them. {advice}".rstrip(),
        )


@dataclass(frozen=True)
class WheelName:
    """The parts of a wheel's file name, as they are spelt there."""

    name: str
    version: str
    build: str
    python: str
    abi: str
    platform: str

    @classmethod
    def parse(cls, text: str) -> WheelName:
        try:
            parse_wheel_filename(text)
        except (InvalidWheelFilename, ValueError) as error:
            if found := _VARIANT_WHEEL.fullmatch(text):
                raise BadInputError(
                    f"{text!r} is a wheel variant (PEP 825) with the label {found[3]!r}, and "
                    "torchship does not read those.",
                    fix="Use the wheel that it was made from. To serve several CUDAs, give each "
                    "wheel a local label, or merge them.",
                ) from error
            raise BadInputError(
                f"{text!r} is not the name of a wheel: {error}.",
                fix="Keep the name that its build gave it: NAME-VERSION-PYTHON-ABI-PLATFORM.whl.",
            ) from error
        name, version, *build, python, abi, platform = text.removesuffix(".whl").split("-")
        return cls(name, version, "".join(build), python, abi, platform)

    @functools.cached_property
    def tags(self) -> frozenset[Tag]:
        return parse_tag(f"{self.python}-{self.abi}-{self.platform}")

    @property
    def platforms(self) -> list[str]:
        return self.platform.lower().split(".")

    @property
    def project(self) -> str:
        return canonicalize_name(self.name)

    @property
    def is_pure(self) -> bool:
        return self.platforms == ["any"]

    @property
    def target(self) -> Platform | None:
        return Platform.of_tag(self.platforms[0])

    @property
    def oldest_python(self) -> int | None:
        """The minor version in its cp3N tag."""
        return min(map(int, re.findall(r"cp3(\d{1,3})", self.python)), default=None)

    def serves(self, python: Python | None, platform: Platform) -> bool:
        """Whether it installs on this Python and platform, or with no Python, on any there.

        A system's age is not judged.
        """
        return any(
            (tag.platform == "any" or Platform.of_tag(tag.platform) == platform)
            and not tag.platform.startswith("musl")
            and (python is None or (tag.interpreter, tag.abi) in _accepted(python))
            for tag in self.tags
        )

    @property
    def stem(self) -> str:
        """What the dist-info and data folders are named after."""
        return f"{self.name}-{self.version.lower()}"

    def renamed(self, name: str, version: Version) -> WheelName:
        return replace(self, name=canonicalize_name(name).replace("-", "_"), version=str(version))

    def __str__(self) -> str:
        parts = (self.name, self.version, self.build, self.python, self.abi, self.platform)
        return "-".join(filter(None, parts)) + ".whl"


@functools.cache
def _accepted(python: Python) -> frozenset[tuple[str, str]]:
    version = (3, python.minor)
    supported = (
        *tags.cpython_tags(version, [python.abi_tag], ["any"]),
        *tags.compatible_tags(version, f"cp3{python.minor}", ["any"]),
    )
    return frozenset((tag.interpreter, tag.abi) for tag in supported)


@functools.cache
def allows(requires_python: str, python: Python) -> bool:
    """Whether Requires-Python lets this Python in.

    The installer has the last word on a range that cannot be read.
    """
    try:
        return SpecifierSet(requires_python).contains(python.full_version)
    except InvalidSpecifier:
        return True


@dataclass(frozen=True)
class WheelInfo:
    """What a wheel says about itself.

    `files` are the paths that it installs, from site-packages. With a `build`, this describes a
    merged wheel as that build's torch sees it.
    """

    path: Path
    file_name: WheelName
    requires_dist: tuple[str, ...] = ()
    requires_python: str = ""
    files: tuple[str, ...] = field(default=(), repr=False)
    record: BuildRecord | None = None
    build: MergedBuild | None = None

    @property
    def builds(self) -> tuple[MergedBuild, ...]:
        return self.record.builds if self.record else ()

    def as_built(self, build: MergedBuild) -> WheelInfo:
        """A merged wheel as if it held only this build."""
        copies = {copy for each in self.builds for copy in each.files.values()}
        return replace(
            self,
            requires_dist=(*self.requires_dist, f"torch{build.torches}"),
            files=tuple(f for f in self.files if f not in copies and build.files.get(f, f)),
            record=build.record if build.record.torchship else None,
            build=build,
        )

    def located(self, file: str) -> str:
        """Where the content of one of its `files` lies."""
        return self.build.files.get(file, file) if self.build else file

    @property
    def name(self) -> str:
        return self.file_name.project

    @property
    def version(self) -> Version:
        return Version(self.file_name.version)

    @property
    def platform(self) -> Platform:
        """What it is for. A pure wheel is judged for the platform that most users have."""
        return self.file_name.target or Platform()

    def installs_on(self, python: Python) -> bool:
        tagged = any((tag.interpreter, tag.abi) in _accepted(python) for tag in self.file_name.tags)
        return tagged and allows(self.requires_python, python)

    @functools.cached_property
    def pythons(self) -> list[Python]:
        """The Pythons that it installs on, oldest first, and the free-threaded ones last."""
        return list(filter(self.installs_on, _PYTHONS))

    @property
    def python(self) -> Python:
        return next(iter(self.pythons), Python(self.file_name.oldest_python or 8))

    @property
    def labelled_variant(self) -> Variant | None:
        """The variant that its label names.

        A template's numbers can read as another CUDA by chance, so the record must agree.
        """
        label = self.version.local or ""
        named, built = variant_within(label), self.record and self.record.torch.variant
        if named and built and built.kind == named.kind and not self.file_name.is_pure:
            return named if named == built or label.split(".torch")[0] == str(named) else None
        return named

    @property
    def variant(self) -> Variant | None:
        """What it is built for. The torch beside a pure wheel's build says nothing about it."""
        record = self.build.record if self.build else self.record
        if record and not self.file_name.is_pure:
            return record.torch.variant
        return self.labelled_variant

    @property
    def variants(self) -> tuple[Variant, ...]:
        """All that it is built to serve."""
        if self.record and not self.file_name.is_pure:
            return self.record.variants
        return tuple(filter(None, [self.variant]))

    def torch_requirements(
        self, python: Python | None = None, platform: Platform | None = None
    ) -> list[Requirement]:
        """Its requirements on torch, for its own Python and platform or another that it serves."""
        where = (python or self.python, platform or self.platform)
        return [
            each for line in self.requires_dist if (each := requirements.on_torch(line, *where))
        ]

    def torch_range(
        self, python: Python | None = None, platform: Platform | None = None
    ) -> SpecifierSet:
        return requirements.combined(self.torch_requirements(python, platform))

    @property
    def packages(self) -> list[str]:
        """The top-level packages and modules."""
        found = {match[1] for file in self.files if (match := _MODULE.fullmatch(file))}
        names = {n for n in found if n.isidentifier() and not n.startswith(("__", CHOOSER_PREFIX))}
        return sorted(names - STRAYS or names)

    @property
    def imports(self) -> list[str]:
        """The names to import.

        Importing a namespace runs nothing, so the packages inside it take its place.
        """
        folders = {f.removesuffix("/__init__.py") for f in self.files if f.endswith("/__init__.py")}
        names = []
        for top in self.packages:
            inside = [folder for folder in folders if f"{folder}/".startswith(f"{top}/")]
            depth = min((folder.count("/") for folder in inside), default=0)
            names += sorted(f.replace("/", ".") for f in inside if f.count("/") == depth) or [top]
        return names
