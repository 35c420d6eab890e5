"""Drops the rows whose job would find no Python, or no toolkit for its variant."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from torchship import platforms
from torchship.builder.run import Run
from torchship.core import report, settings
from torchship.core.errors import NoMatchError, RemoteError
from torchship.environment.commands import EnvironmentOptions
from torchship.environment.lock import Package
from torchship.environment.spec import DEFAULT_CHANNEL, Spec, package_name
from torchship.matrix.dropped import Dropped
from torchship.model.cell import Cell, Platform, Python, Variant
from torchship.model.row import STANDARD_RUNNER, Row
from torchship.pytorch import locate
from torchship.pytorch.catalog import Catalog
from torchship.pytorch.commands import TorchOptions

_CUDA_COMPILER = "cuda-nvcc-impl"
# conda-forge's release candidates of Python need this package, which is in another channel.
_CANDIDATE_MARK = "_python_rc"


class Availability:
    """Says whether the jobs of a run can build a row. With no `run`, every row is kept.

    `dropped` collects the others, with the reason. `runner` replaces that of each row.
    `expects_images` holds when completing test-infra's rows, which there get an image.
    """

    def __init__(
        self,
        run: Run | None,
        torch: TorchOptions,
        runner: tuple[str, ...] = (),
        *,
        expects_images: bool = False,
    ) -> None:
        self._run, self._catalog = run, Catalog(torch)
        self._runner, self._expects_images = runner, expects_images
        self._listings: dict[tuple[str, Platform], list[Package] | None] = {}
        self._silent = False
        self._warned: set[Variant] = set()
        self.dropped: list[Dropped] = []

    def has_python(self, cell: Cell) -> bool:
        python = cell.python

        def serves(package: Package) -> bool:
            free_threaded = bool(re.search(r"cp\d+t$", package.build))
            if not _is_version(package, python.number) or free_threaded != python.free_threaded:
                return False
            marked = _CANDIDATE_MARK in map(package_name, package.depends)
            return not marked or self._listed(_CANDIDATE_MARK, cell.platform) != []

        if lacking := self._lacks("python", cell.platform, serves):
            reason = f"The conda channels have no Python {python} for {cell.platform}."
            self._drop(cell, python, reason)
        return not lacking

    def has_toolkit(self, row: Row) -> bool:
        cell, run = row.cell, self._run
        if run is None or not cell.variant.is_gpu or cell.compiler.family == "none":
            return True
        if cell.variant.kind == "cuda":
            installed = run.build.compiling.cuda_home or row.settings.get("cuda-home")
            reason = "" if installed else self._without_cuda(cell)
        else:
            reason = self._without_image(row)
        if reason:
            self._drop(cell, cell.variant, reason)
        return not reason

    def _without_cuda(self, cell: Cell) -> str:
        fix, number = "Name an installed toolkit with cuda-home.", cell.variant.number
        try:
            platforms.toolchain(cell.platform, cell.compiler).gpu_packages(cell.variant)
        except NoMatchError as error:
            return f"{error.message} {fix}"
        if self._lacks(_CUDA_COMPILER, cell.platform, lambda each: _is_version(each, number)):
            return f"The conda channels have no CUDA {number} for {cell.platform}. {fix}"
        return ""

    def _without_image(self, row: Row) -> str:
        public = all(map(STANDARD_RUNNER.fullmatch, self._runner or row.runner.labels))
        if row.runner.container or not (self._expects_images and public):
            return ""
        if self._torch_brings_toolkit(row.cell):
            return ""
        variant = row.cell.variant
        reason = f"GitHub's public runners have no toolkit for {variant}."
        if variant not in self._warned:
            self._warned.add(variant)
            report.warning(
                f"{reason} Its rows are dropped. Give them a container or a runner in the "
                f"config's overrides or in a filter, or set with-{variant.kind} to disable."
            )
        return reason

    def _torch_brings_toolkit(self, cell: Cell) -> bool:
        """Whether torch requires its SDK as Python packages, as newer ROCm builds do."""
        if cell.variant.kind != "rocm" or not cell.torch.url:
            return False
        wheel, _ = locate.torch_wheel(cell.torch, self._catalog)
        needs = self._catalog.metadata.requirements(wheel, cell.python, cell.platform)
        return any(each.name in ("rocm", "rocm-sdk-core") for each in needs)

    def _drop(self, cell: Cell, lacking: Python | Variant, reason: str) -> None:
        self.dropped.append(Dropped(cell.name, reason, cell.variant, lacking, cell.platform))

    def _lacks(self, name: str, platform: Platform, serves: Callable[[Package], bool]) -> bool:
        """Whether the channels are known to have no version that serves.

        Only a listing that has other versions shows that one is missing.
        """
        listed = self._listed(name, platform)
        return bool(listed) and not any(map(serves, listed or ()))

    def _listed(self, name: str, platform: Platform) -> list[Package] | None:
        """The channels' packages of this name. None where they have no say, or cannot be asked."""
        if (name, platform) not in self._listings:
            found = self._listings[name, platform] = self._search(name, platform)
            if found == [] and name != _CANDIDATE_MARK:
                report.notice(f"The conda channels list no {name} for {platform} to check against.")
        return self._listings[name, platform]

    def _search(self, name: str, platform: Platform) -> list[Package] | None:
        if self._run is None or self._silent:
            return None
        options, cause = self._run.conda, "--offline is set."
        if options.lock_file and options.lock_file.exists():
            return None
        if not settings.offline():
            from torchship.environment import conda

            try:
                return conda.search(name, platform, _channels(options, platform))
            except RemoteError as error:
                cause = error.message
        self._silent = True
        report.warning(f"Whether conda has each row's Python and CUDA is not checked: {cause}")
        return None


def _channels(options: EnvironmentOptions, platform: Platform) -> Sequence[str]:
    from torchship.environment import environment_file

    spec = environment_file.with_options(Spec(python=None, platform=platform), options)
    named = (each.partition("::")[0] for each in spec.packages if "::" in each)
    return list(dict.fromkeys([*(spec.channels or (DEFAULT_CHANNEL,)), *named]))


def _is_version(package: Package, number: str) -> bool:
    return bool(re.match(rf"{re.escape(number)}(?!\d)", package.version))
