"""Tries a cell's build in an environment that holds only Python, as a pure wheel needs no more."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from torchship.builder import build, torchless, workspace
from torchship.builder.commands import BuildOptions
from torchship.core import files, report
from torchship.core.errors import BadInputError, NoMatchError, RefusedError, UserCommandError
from torchship.environment.lock import Lock
from torchship.environment.prefix import Environment
from torchship.environment.reuse import CONDA_LAYER, Slot
from torchship.environment.spec import Spec, package_name
from torchship.model.cell import Cell, Compiler, Torch
from torchship.project.facts import Project
from torchship.provision import conda_packages, locking
from torchship.pytorch import locate
from torchship.pytorch.catalog import Catalog
from torchship.pytorch.commands import TorchOptions

# The record names torch's C++ ABI. Before this release, only an import of torch can tell it.
_ONE_ABI_SINCE = Version("2.7")


@dataclass(frozen=True)
class Attempt:
    """`spec` and `replay` are those of the cell's whole environment."""

    cell: Cell
    spec: Spec
    replay: Lock | None
    sources: TorchOptions
    options: BuildOptions
    order: build.Order

    @property
    def is_promising(self) -> bool:
        cell, spec, project = self.cell, self.spec, Project(self.order.project)
        # A GPU variant's packages count too, since its toolkit sets variables for the build.
        if spec.packages or spec.pip.lines or spec.with_conda or cell.torch.source == "source":
            return False
        spare = cell.compiler.family in ("gcc", "clang") and cell.variant.kind == "cpu"
        return (
            Version(cell.torch.minor) >= _ONE_ABI_SINCE
            and torchless.is_worth_trying(project, self.options, cell.torch)
            and (cell.compiler.family == "none" or (spare and not project.may_compile))
        )


def _part_of(whole: Lock, spec: Spec) -> Lock:
    """The very packages that `spec` would get in the whole environment."""
    names, waiting = set[str](), spec.conda_specs()
    while waiting:
        if (each := whole.package(package_name(waiting.pop()))) and each.name not in names:
            names.add(each.name)
            waiting += each.depends
    packages = tuple(each for each in whole.packages if each.name in names)
    return replace(whole, packages=packages, compiler=spec.compiler)


def _set_up(attempt: Attempt, spec: Spec, part: Lock, slot: Slot, torch: Torch) -> Environment:
    # One layer, since holding versions rewrites files of the environment.
    slot.restore([lambda: files.fingerprint(part.fingerprint, torch)])
    environment = conda_packages.ensure(spec, slot.prefix, part)
    if (pin := f"torch=={torch.version}") not in environment.held():
        # Torch may limit setuptools, whose version is written into the wheel.
        cell, catalog = attempt.cell, Catalog(attempt.sources)
        wheel, _ = locate.torch_wheel(torch, catalog)
        needed = catalog.metadata.requirements(wheel, cell.python, cell.platform)
        limits = [f"{each.name}{each.specifier}" for each in needed]
        environment.hold([*limits, *part.pins, pin])
        torchless.stand_in(environment, torch)
    slot.mark(CONDA_LAYER)
    return environment


def built(
    attempt: Attempt, folder: Path, lock_file: Path | None, seconds: dict[str, float]
) -> build.Built | None:
    """None leaves the build, and any failure, to the whole environment."""
    started, cell = time.monotonic(), attempt.cell
    whole = conda_packages.planned(attempt.spec, attempt.replay)
    spec = replace(attempt.spec, compiler=Compiler("none"))
    part = _part_of(whole, spec)
    with workspace.slot(folder, spec, part) as slot:
        try:
            with report.stage("Environment, without torch"):
                torch = locate.pinned(cell.torch, cell.python, cell.platform, attempt.sources)
                absent = torchless.Absent(torch, whole)
                environment = _set_up(attempt, spec, part, slot, torch)
            seconds |= {"environment": time.monotonic() - started, "torch": 0}
            made = build.build(
                environment, attempt.options, attempt.order, folder / "wheel", absent
            )
        except torchless.NeedsMoreError as reason:
            report.info(f"The build {reason}, so it starts again with torch.")
            return None
        except (BadInputError, NoMatchError, RefusedError, UserCommandError) as error:
            report.info(f"{error.message} The build starts again with torch.")
            return None
        locking.settle(lock_file, environment, cell.torch, whole)
    return made
