"""What the builds of one command share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from torchship.builder.commands import BuildOptions
from torchship.core import changes
from torchship.environment.commands import EnvironmentOptions
from torchship.model.cell import Platform
from torchship.model.occasion import Occasion
from torchship.model.row import Row
from torchship.model.shard import CompileShard
from torchship.model.versions import VersionSpec
from torchship.platforms.common import cuda
from torchship.pytorch.commands import TorchOptions


@dataclass(frozen=True, kw_only=True)
class Run:
    """A project, the options that it is built with, and the occasion."""

    project: Path
    sources: TorchOptions
    build: BuildOptions = field(default_factory=BuildOptions)
    conda: EnvironmentOptions = field(default_factory=EnvironmentOptions)
    occasion: Occasion = field(default_factory=Occasion)
    platform: Platform = field(default_factory=Platform.host)
    # It may lie in the project, and is no part of the sources.
    output_dir: Path | None = None
    prefix: Path | None = None
    prefix_if_needed: bool = False
    # The versions that the user named, or None if the rows themselves were given.
    torches: Sequence[VersionSpec] | None = ()
    # `NAME==VERSION`, if the backend has said it already.
    backend_answer: str = ""
    shard: CompileShard | None = None
    # Builds that run at once and share objects have the same.
    lock_dir: Path | None = None
    # In place of the compiler cache that all projects share.
    compiler_cache: Path | None = None
    # For an editable install: built in the checkout, for a debugger, by compilers that then stay.
    editable: bool = False

    def with_settings(self, settings: Mapping[str, Any]) -> Run:
        """This run with an override's values."""
        return replace(
            self,
            build=changes.applied(self.build, settings, self.project),
            conda=changes.applied(self.conda, settings, self.project),
            sources=changes.applied(self.sources, settings, self.project),
        )

    def for_row(self, row: Row) -> Run:
        """This run with the row's own settings, variables and default architectures."""
        own = self.with_settings(row.settings)
        variables = {**own.build.environment, **row.environment}
        variants, platform = row.cuda_minors or [row.cell.variant], row.cell.platform
        asked = cuda.spelled_out(own.build.compiling.cuda_architectures, variants, platform)
        if row.cuda_minors and not asked:
            asked = tuple(map(str, cuda.default_architectures(variants, platform)))
        compiling = replace(own.build.compiling, cuda_architectures=asked)
        return replace(own, build=replace(own.build, environment=variables, compiling=compiling))
