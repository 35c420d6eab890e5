"""What is asked of an environment."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from torchship import platforms
from torchship.environment.lock import Lock
from torchship.environment.spec import Spec
from torchship.model.cell import Compiler, Platform, Python, Torch
from torchship.pytorch import conda_forge
from torchship.pytorch.commands import TorchOptions


@dataclass(frozen=True, kw_only=True)
class Needs:
    """The packages of an environment, and its place. With no `prefix` it is temporary.

    To `build` in, or to `ask` a backend in, it holds exactly `spec`. To `run` a wheel in, one that
    is already at `prefix` only gains packages. `without_torch` leaves out torch and the compiler.
    `replay` is a lock to install, and `lock_file` is written or compared after use.
    The build of `project` will go on to install `build_requirements` and `requirements_files`.
    """

    spec: Spec
    sources: TorchOptions
    torch: Torch | None = None
    purpose: Literal["build", "ask", "run"] = "build"
    prefix: Path | None = None
    without_torch: bool = False
    # A user's script will run in it, and may edit any file. So it links none, if a copy fits.
    is_scripted: bool = False
    replay: Lock | None = None
    lock_file: Path | None = None
    project: Path | None = None
    build_requirements: Sequence[str] = ()
    requirements_files: Sequence[Path] = ()

    @classmethod
    def to_run(
        cls,
        python: Python,
        platform: Platform,
        torch: Torch | None,
        sources: TorchOptions,
        packages: Sequence[str] = (),
        prefix: Path | None = None,
        script: str = "",
    ) -> Needs:
        """Those of a test: Python, one torch and these conda packages. `script` runs there."""
        spec = Spec(
            python=python, platform=platform, packages=tuple(packages), channels=sources.channels
        )
        return cls(
            spec=spec,
            sources=sources,
            torch=torch,
            purpose="run",
            prefix=prefix,
            is_scripted=bool(script),
        )

    @property
    def whole_spec(self) -> Spec:
        """`spec` with the conda packages that torch and the purpose add, for one solve."""
        more: list[str] = []
        if self.purpose == "run":
            more += platforms.toolchain(self.spec.platform, Compiler("none")).test_specs()
        if self.torch and self.torch.source == "conda-forge" and not self.without_torch:
            more += conda_forge.packages(self.torch)
        return replace(self.spec, packages=(*more, *self.spec.packages))
