"""The wheel that the docs describe: one of those given, or one built now."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.version import Version

from torchship.builder import build
from torchship.builder.run import Run
from torchship.core import github, report
from torchship.core.errors import BadInputError
from torchship.core.options import only_one
from torchship.docs.commands import ONE_CELL, BuildDocsOptions
from torchship.environment.prefix import Environment, host_python
from torchship.matrix import plan
from torchship.matrix.commands import MatrixOptions
from torchship.model import mixed_versions
from torchship.model.axes import Axes
from torchship.model.cell import Platform, Python, Torch, Variant
from torchship.model.occasion import Occasion
from torchship.model.row import Row
from torchship.pipeline import cell
from torchship.project.facts import Project
from torchship.project.folder import require_project
from torchship.testing import targets, wheels
from torchship.testing.targets import Target
from torchship.wheelfile.archive import read_info


def asked(axes: Axes) -> Axes:
    """The axes that were set for the docs.

    The shared config lists every cell, and they need one.
    """
    own = {name: getattr(axes, name) for name in ONE_CELL if axes.given_by(name) != "shared table"}
    for name, value in own.items():
        if isinstance(value, tuple):
            only_one(value, name.replace("_", "-"))
    return Axes(**own)


def _rank(variant: Variant | None, torch: Torch | None, python: Python) -> tuple[Any, ...]:
    """The smallest torch first, then the newest, on the newest ordinary Python."""
    version = Version(torch.version if torch else "0")
    return (variant in (None, Variant()), version, not python.free_threaded, python)


def given(paths: Sequence[Path], axes: Axes, python: Python | None, platform: Platform) -> Target:
    found = list(map(read_info, paths))
    if mixed := mixed_versions.describe((each.name, each.version) for each in found):
        raise BadInputError(
            f"The wheels are of more than one version of {' and '.join(mixed)}.",
            fix="Remove the old wheels, or name those of one version with --wheels.",
        )
    # With a whole matrix of wheels, those of other cells are expected and need no warning.
    found = [each for each in found if python and wheels.fits(each, python)] or found
    grouped = targets.group(found, python, platform)
    grouped = [each for each in grouped if each.variant in axes.variant] or grouped
    return max(grouped, key=lambda each: _rank(each.variant, each.recorded_torch, each.python))


def _one_cell(options: MatrixOptions, python: Python | None) -> MatrixOptions:
    axes = options.axes
    if python is None and (listed := axes.python_version):
        host = host_python().abi_tag
        python = max(listed, key=lambda each: (each.abi_tag == host, not each.free_threaded, each))
    one = replace(
        axes,
        python_version=(python,) if python else (),
        # The docs are built on the newest of the torches that `oldest` and `all` stand for.
        torch_version=tuple(replace(s, word="") if s.is_span else s for s in axes.torch_version),
        variant=(Variant(),) if Variant() in axes.variant else axes.variant[:1],
        compiler=axes.compiler[:1],
        live_variants=(),
        platform=(),
    )
    return replace(options, axes=one, include=(), exclude=())


def built(
    options: BuildDocsOptions,
    existing: Environment | None,
    python: Python | None,
    platform: Platform,
    folder: Path,
) -> Target:
    """Build the project's wheel into `folder`, on the torch of `existing` if that has one."""
    directory = options.directory
    run = Run(
        project=directory,
        sources=options.matrix.torch,
        build=options.build,
        conda=options.conda,
        occasion=Occasion.of(github.event()),
        output_dir=options.output_dir,
    )
    if not options.build.build_command:
        require_project(directory)
    if existing and "torch" in existing.installed():
        row = Row(build.cell_of(existing, platform))
        wheel = build.in_environment(existing, run, row, folder).wheel
    else:
        matrix = _one_cell(options.matrix, python)
        project = Project(directory, matrix.version.version_file)
        with report.stage("Choosing the cell"):
            rows = plan.plan(matrix, project, run, local=True).rows
        rows = tuple(row for row in rows if not row.is_trial) or rows
        # A shared wheel's own cell is its oldest, and the docs are built with the wheel's torch.
        choices = (replace(row, cell=each) for row in rows for each in row.test_cells)
        row = max(choices, key=lambda row: _rank(row.cell.variant, row.cell.torch, row.cell.python))
        cell.make(cell.Progress(row), replace(run, torches=matrix.axes.torch_version), folder)
        (wheel,) = folder.glob("*.whl")
    return targets.group([read_info(wheel)], python, platform)[0]
