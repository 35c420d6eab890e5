"""What an environment is to hold, and the conda packages that follow from it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from torchship import __version__, platforms
from torchship.core import files
from torchship.core.errors import BadInputError
from torchship.model.cell import Compiler, Platform, Python
from torchship.platforms.interfaces import Toolchain

DEFAULT_CHANNEL = "conda-forge"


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
    """What an environment is to hold. With no `python`, the version is left to `packages`."""

    python: Python | None
    platform: Platform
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

    @property
    def toolchain(self) -> Toolchain:
        return platforms.toolchain(self.platform, self.compiler)

    def _python_packages(self) -> list[str]:
        if self.python is None:
            return ["python", "pip"]
        wanted = [f"python {self.python.number}.*", "pip"]
        if self.python.minor >= 13:
            wanted.append(f"python_abi {self.python.short}.* *_{self.python.abi_tag}")
        return wanted

    def conda_specs(self) -> list[str]:
        """The specs to solve.

        A package that the user names replaces torchship's choice of that package.
        """
        named = {package_name(spec) for spec in self.packages}
        toolchain = self.toolchain.conda_specs(self.sysroot)
        ours = [spec for spec in toolchain if package_name(spec) not in named]
        return [*self._python_packages(), *ours, *self.packages]

    @property
    def fingerprint(self) -> str:
        return files.fingerprint(
            __version__,
            str(self.platform),
            str(self.compiler),
            self.conda_specs(),
            self.channels,
            self.pip.fingerprint,
            dict(self.variables),
            self.with_conda,
        )
