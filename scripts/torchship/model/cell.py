"""A cell is one row of the matrix: Python, exact torch, variant, compiler and platform."""

from __future__ import annotations

import platform
import re
import sys
import sysconfig
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, get_args

from torchship.core.errors import BadInputError
from torchship.model.accelerators import ACCELERATORS, Accelerator, VariantKind

Channel = Literal["release", "test", "nightly"]
# "source" marks a torch built from a commit; it arrives as a local wheel.
TorchSource = Literal["local", "index", "pypi", "conda-forge", "source"]
System = Literal["linux", "macos", "windows"]

_TAGS: dict[System, str] = {
    "linux": r"(?:manylinux(?:1|2010|2014|_2_\d\d?)|musllinux_\d+_\d+|linux)_(\w+)",
    "macos": r"macosx_\d+_\d+_(\w+)",
    "windows": r"win_?(\w+)",
}
_X86_64, _ARM64 = "(64|x86[_-]64|amd64|x64)?", "(aarch64|arm64)"
_BUILT_FOR: dict[tuple[System, str], str] = {
    ("linux", "x86_64"): f"(linux[-_/]?)?{_X86_64}",
    ("linux", "aarch64"): f"(linux[-_/]?)?{_ARM64}",
    ("macos", "arm64"): f"(macos|macosx|osx|darwin)([-_/]{_ARM64})?",
    ("windows", "x86_64"): f"win(dows)?[-_/]?{_X86_64}",
}
_MARKERS = {
    "linux": ("posix", "linux", "Linux"),
    "macos": ("posix", "darwin", "Darwin"),
    "windows": ("nt", "win32", "Windows"),
}


@dataclass(frozen=True, order=True)
class Python:
    minor: int
    free_threaded: bool = False
    patch: str = ""

    @classmethod
    def parse(cls, text: str) -> Python:
        found = re.fullmatch(
            r"(?:cp|python|py)?[ -]?3\.?(\d{1,2})(?:\.(\d+)|\.[x*])?(t?)", text.strip().lower()
        )
        if not found:
            raise BadInputError(f"{text!r} is not a Python version.", fix="Write 3.12, or 3.14t.")
        if int(found[1]) < 8:
            unquoted = found[1] in ("1", "2") and not found[2]
            raise BadInputError(
                f"Python {text} is older than 3.8, the oldest supported.",
                fix=f'YAML reads an unquoted 3.{found[1]}0 as 3.{found[1]}: write "3.{found[1]}0".'
                if unquoted
                else "Choose 3.8 or newer.",
            )
        if found[3] and int(found[1]) < 13:
            raise BadInputError(
                f"Python {text} does not exist.", fix="3.13t is the first free-threaded one."
            )
        return cls(int(found[1]), bool(found[3]), found[2] or "")

    @property
    def short(self) -> str:
        """'3.14', for a free-threaded build too."""
        return f"3.{self.minor}"

    @property
    def number(self) -> str:
        return f"{self.short}.{self.patch}" if self.patch else self.short

    @property
    def full_version(self) -> str:
        """The version for requirements and markers.

        An environment made for '3.12' gets its newest patch.
        """
        return f"{self.short}.{self.patch or 99}"

    @property
    def abi_tag(self) -> str:
        return f"cp3{self.minor}t" if self.free_threaded else f"cp3{self.minor}"

    def __str__(self) -> str:
        return f"{self.number}t" if self.free_threaded else self.number


@dataclass(frozen=True, order=True)
class Variant:
    kind: VariantKind = "cpu"
    version: tuple[int, ...] = ()

    @classmethod
    def parse(cls, text: str) -> Variant:
        name = text.strip().lower()
        for each in ACCELERATORS.values():
            if (version := each.version_in(name)) is not None:
                return cls(each.kind, version)
        *others, last = (each.example for each in ACCELERATORS.values())
        fix = f"Write {', '.join(others)} or {last}."
        raise BadInputError(f"{text!r} is not a variant.", fix=fix)

    @property
    def accelerator(self) -> Accelerator:
        return ACCELERATORS[self.kind]

    @property
    def is_gpu(self) -> bool:
        return self.accelerator.is_gpu

    @property
    def number(self) -> str:
        """'12.6' for cu126; empty for cpu."""
        return ".".join(map(str, self.version))

    @property
    def major(self) -> str:
        """'cu12' for cu126: the label of a wheel that serves several of its minors."""
        return str(Variant(self.kind, self.version[:1]))

    def __str__(self) -> str:
        return self.accelerator.prefix + self.number.replace(".", self.accelerator.separator)


@dataclass(frozen=True, order=True)
class Compiler:
    """A compiler's family and version.

    An empty `version` means torchship's default. 'system' is the host's own compiler.
    """

    family: Literal["gcc", "clang", "system", "none"] = "gcc"
    version: str = ""

    @classmethod
    def parse(cls, text: str) -> Compiler:
        name = text.strip().lower()
        if name in ("system", "none"):
            return cls("system" if name == "system" else "none")
        found = re.fullmatch(r"(gcc|clang)(?:[-=/@ ]?(\d+(?:\.\d+){0,2}))?", name)
        if not found:
            raise BadInputError(
                f"{text!r} is not a compiler.",
                fix="Write gcc, clang, gcc-13, clang-20, system or none.",
            )
        return cls("gcc" if found[1] == "gcc" else "clang", found[2] or "")

    def on(self, platform: Platform) -> Compiler:
        """The compiler to use on `platform`.

        gcc and clang are Linux's. Elsewhere only the system's own compiler fits torch.
        """
        return self if platform.system == "linux" or self.family == "none" else Compiler("system")

    def __str__(self) -> str:
        return f"{self.family}-{self.version}" if self.version else self.family


@dataclass(frozen=True, order=True)
class Platform:
    """What a wheel is for. Any wheel has one, though `parse` takes only those we build for."""

    architecture: str = "x86_64"
    system: System = "linux"

    @classmethod
    def parse(cls, text: str) -> Platform:
        name = text.strip().lower()
        for (system, architecture), spellings in _BUILT_FOR.items():
            if name and re.fullmatch(spellings, name):
                return cls(architecture, system)
        raise BadInputError(
            f"Wheels cannot be built for {text!r}.",
            fix="Write linux-x86_64, linux-aarch64, macos-arm64 or windows-x86_64.",
        )

    @classmethod
    def of_tag(cls, tag: str) -> Platform | None:
        """A wheel tag's platform; None for `any`, and for a system that torch does not have."""
        for system, pattern in _TAGS.items():
            if found := re.fullmatch(pattern, tag):
                return cls({"amd64": "x86_64", "32": "x86"}.get(found[1], found[1]), system)
        return None

    @classmethod
    def host(cls) -> Platform:
        """This machine's. Only a command's own function asks this, and hands the answer down."""
        # On Windows, `platform` starts a program or asks a service.
        machine = sysconfig.get_platform() if sys.platform == "win32" else platform.machine()
        name = f"{sys.platform}-{machine}".removeprefix("win32-")
        try:
            return cls.parse(name)
        except BadInputError as error:
            raise BadInputError(
                f"Wheels are not built on {name}.",
                fix="Use Linux on x86_64 or aarch64, macOS on arm64 or Windows on x86_64, with a "
                "Python that is not emulated.",
            ) from error

    def has(self, variant: Variant) -> bool:
        """Whether torch makes this kind of build there at all. On a Mac, `cpu` includes MPS."""
        return self.system in variant.accelerator.systems

    @property
    def tag_pattern(self) -> str:
        """A wheel's platform tag, with `*` for the oldest system that only a build can tell."""
        if self.system == "windows":
            return "win_amd64"
        return f"{'macosx_*' if self.system == 'macos' else 'manylinux*'}_{self.architecture}"

    @property
    def slug(self) -> str:
        """Its part of a cell's name."""
        return self.architecture if self.system == "linux" else str(self)

    @property
    def conda_subdir(self) -> str:
        system = {"linux": "linux", "macos": "osx", "windows": "win"}[self.system]
        return f"{system}-{self.architecture.removeprefix('x86_')}"

    def markers(self, python: Python | None) -> dict[str, str]:
        """What a requirement's marker sees there. With no Python, torchship's own stands in."""
        names = ("os_name", "sys_platform", "platform_system")
        found = dict(zip(names, _MARKERS[self.system], strict=True))
        machine = self.architecture
        if self.system == "windows":
            machine = {"x86_64": "AMD64", "arm64": "ARM64"}.get(machine, machine)
        found |= {"platform_machine": machine, "platform_release": "", "platform_version": ""}
        if python:
            found["python_version"] = python.short
            found["python_full_version"] = found["implementation_version"] = python.full_version
        return found

    def __str__(self) -> str:
        return f"{self.system}-{self.architecture}"


@dataclass(frozen=True)
class Torch:
    """One exact torch, and enough to fetch that very build again on another machine.

    `version` is as its source spells it: '2.13.0+cpu', but '2.14.1' on PyPI. `url` and
    `index_url` hold no credentials. `companions` are exact pins, such as 'torchvision==0.28.0'.
    """

    version: str
    variant: Variant = Variant()
    channel: Channel = "release"
    source: TorchSource = "index"
    url: str = ""
    sha256: str = ""
    index_url: str = ""
    companions: tuple[str, ...] = ()

    @property
    def public_version(self) -> str:
        return self.version.partition("+")[0]

    @property
    def minor(self) -> str:
        """'2.13' for 2.13.0+cpu."""
        return ".".join(self.public_version.split(".")[:2])

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "variant": str(self.variant), "companions": list(self.companions)}

    @classmethod
    def from_json(cls, data: object) -> Torch:
        fields = dict(data) if isinstance(data, Mapping) else {}
        companions = fields.get("companions", [])
        texts: dict[str, Any] = {
            name: fields[name]
            for name in ("version", "channel", "source", "url", "sha256", "index_url")
            if name in fields
        }
        if (
            not re.fullmatch(r"\d+\.\d+[\w.+-]*", str(texts.get("version")))
            or not isinstance(companions, list)
            or not all(isinstance(text, str) for text in (*texts.values(), *companions))
            or texts.get("channel", "release") not in get_args(Channel)
            or texts.get("source", "index") not in get_args(TorchSource)
        ):
            raise BadInputError(
                f"{data!r} does not describe a torch build.",
                fix="Pass on what torchship wrote, unchanged.",
            )
        variant = Variant.parse(str(fields.get("variant", "cpu")))
        return cls(**texts, variant=variant, companions=tuple(companions))


@dataclass(frozen=True)
class Cell:
    """A Python, an exact torch, a variant, a compiler and a platform.

    `word` is the one in torch-version that led to it, such as `oldest`. No row stores it.
    """

    python: Python
    torch: Torch
    compiler: Compiler = Compiler()
    platform: Platform = Platform()
    word: str = field(default="", compare=False)

    @property
    def variant(self) -> Variant:
        return self.torch.variant

    @property
    def name(self) -> str:
        return (
            f"py{self.python}-torch{self.torch.public_version}-{self.variant}"
            f"-{self.compiler}-{self.platform.slug}"
        )
