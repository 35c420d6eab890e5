"""What an environment is to hold, and the conda packages that follow from it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from torchship import __version__
from torchship.core import files
from torchship.core.errors import BadInputError
from torchship.model.cell import Compiler, Platform, Python

DEFAULT_CHANNEL = "conda-forge"
# torch 2.14 needs C++20, and CUDA 12.4 takes no newer gcc.
DEFAULT_COMPILER_VERSIONS = {"gcc": "13", "clang": "20"}
BUILD_TOOLS = ("ccache", "ninja", "cmake", "make", "pkg-config")


@dataclass(frozen=True)
class PipSection:
    """The lines of a requirements file, whose relative paths start at `folder`."""

    lines: tuple[str, ...] = ()
    folder: Path = Path()
    # Of the lines and of every file they include.
    fingerprint: str = ""


def package_name(spec: str) -> str:
    return re.split(r"[\s=<>!~\[]", spec.strip().rpartition("::")[2], maxsplit=1)[0].lower()


@dataclass(frozen=True, kw_only=True)
class Spec:
    """With no `python`, the version is left to `packages`."""

    python: Python | None
    compiler: Compiler = field(default_factory=lambda: Compiler("none"))
    sysroot: str = "2.28"
    packages: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()
    pip: PipSection = field(default_factory=PipSection)
    variables: Mapping[str, str] = field(default_factory=dict)
    with_conda: bool = False

    def __post_init__(self) -> None:
        if not re.fullmatch(r"2\.\d+", self.sysroot):
            raise BadInputError(
                f"sysroot {self.sysroot!r} is not a glibc version.", fix='Write one such as "2.28".'
            )

    def _python_packages(self) -> list[str]:
        if self.python is None:
            return ["python", "pip"]
        wanted = [f"python {self.python.number}.*", "pip"]
        if self.python.minor >= 13:
            wanted.append(f"python_abi {self.python.short}.* *_{self.python.abi_tag}")
        return wanted

    def _compiler_packages(self, subdir: str) -> list[str]:
        family = self.compiler.family
        if family == "none":
            return []
        if family == "system":
            return list(BUILD_TOOLS)
        version = self.compiler.version or DEFAULT_COMPILER_VERSIONS[family]
        if family == "gcc":
            compiler = [f"gcc {version}.*", f"gxx {version}.*"]
        else:
            # Left alone, clang takes the newest libstdc++, which raises the manylinux tag.
            runtime = DEFAULT_COMPILER_VERSIONS["gcc"]
            compiler = [
                f"clang {version}.*",
                f"clangxx {version}.*",
                f"libstdcxx-devel_{subdir} {runtime}.*",
                f"libgcc-devel_{subdir} {runtime}.*",
                "llvm-openmp",
            ]
        # Python 3.8's headers include crypt.h, which the sysroot lacks.
        return [
            *compiler,
            f"sysroot_{subdir} {self.sysroot}.*",
            "binutils",
            "libxcrypt",
            *BUILD_TOOLS,
        ]

    def conda_specs(self) -> list[str]:
        """A package that the user names replaces torchship's choice of that package."""
        named = {package_name(spec) for spec in self.packages}
        toolchain = self._compiler_packages(Platform.host().conda_subdir)
        ours = [spec for spec in toolchain if package_name(spec) not in named]
        return [*self._python_packages(), *ours, *self.packages]

    @property
    def fingerprint(self) -> str:
        return files.fingerprint(
            __version__,
            str(Platform.host()),
            str(self.compiler),
            self.conda_specs(),
            self.channels,
            self.pip.fingerprint,
            dict(self.variables),
            self.with_conda,
        )
