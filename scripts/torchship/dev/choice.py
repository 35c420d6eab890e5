"""Chooses the one cell to work in, and remembers it, so that no later start asks an index."""

from __future__ import annotations

from dataclasses import replace

from packaging.version import Version

from torchship import __version__
from torchship.core import cache, files, report, stored
from torchship.dev.commands import DevOptions, spelled
from torchship.model.cell import Compiler, Platform
from torchship.model.row import Row
from torchship.project.facts import Project


def _choose(options: DevOptions, project: Project, host: Platform) -> Row:
    from torchship.environment.prefix import host_python
    from torchship.matrix.cells import CellFinder
    from torchship.matrix.identity import Identity
    from torchship.matrix.overrides import Overrides
    from torchship.matrix.wheels import row_of

    axes = options.matrix.axes.with_one_variant_source()
    matrix = replace(options.matrix, axes=axes)
    overrides, finder = Overrides(matrix), CellFinder(matrix, project)
    scripted = options.build.is_scripted or overrides.set_any("pre-script", "build-command")
    compilers = list(axes.compiler) or [Compiler()]
    if "pure" in matrix.build_once or not (axes.compiler or scripted or project.may_compile):
        compilers = [Compiler("none")]
    own = replace(host_python(), patch="")
    pythons = list(axes.python_version) or ([own] if project.supports(own) else [])
    cells = finder.cells(pythons, compilers, [host])
    if not cells and pythons and not axes.python_version:
        cells = finder.cells([], compilers, [host])
    if not cells:
        raise finder.nothing_left()

    def rank(row: Row) -> tuple[object, ...]:
        cell, python = row.cell, row.cell.python
        usual = not row.may_fail, not row.is_trial, not cell.variant.is_gpu
        nearness = 0 if axes.python_version else -abs(python.minor - own.minor)
        return (
            *usual,
            Version(cell.torch.public_version),
            not python.free_threaded,
            nearness,
            python,
        )

    nameless = Identity("", "")
    return max(
        (row_of(cell, matrix, overrides, nameless, nightly=False) for cell in cells), key=rank
    )


def row(options: DevOptions, project: Project, host: Platform, *, again: bool) -> tuple[Row, bool]:
    """The cell with what the overrides change in it, and whether it was only remembered."""
    axes = options.matrix.axes
    key = files.fingerprint(
        __version__,
        project.directory,
        spelled(options.matrix),
        [axes.given_by(name) for name in sorted(axes.origins)],
        (project.requires_python, project.torch_requirement, project.declares_extensions),
        options.build.is_scripted,
    )
    note = cache.DEV_CHOICES.folder() / f"{key}.json"
    if not again and (chosen := stored.recall(Row, note)):
        return chosen, True
    with report.stage("Choosing the cell"):
        stored.write(note, _choose(options, project, host))
    # As every later start will read it.
    return stored.read(Row, note, "The chosen cell cannot be read.", "Run this again."), False
