"""Plans the rows to build, for `generate-matrix` and for `wheels`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from torchship.compat.test_infra.fields import cell_fields
from torchship.core import report
from torchship.matrix import release, rules, wheels
from torchship.matrix.cells import CellFinder
from torchship.matrix.commands import MatrixOptions, VersionOptions
from torchship.matrix.dropped import Dropped, check_release
from torchship.matrix.identity import identify
from torchship.matrix.overrides import RULE_KEYS, Overrides
from torchship.matrix.rules import Rule
from torchship.matrix.supplies import JobSettings, Supplies
from torchship.model.axes import Axes
from torchship.model.cell import Cell, Compiler, Platform, Python, Variant
from torchship.model.occasion import Occasion
from torchship.model.row import Row
from torchship.project.facts import Project


@dataclass(frozen=True)
class Plan:
    """`name` and `version` are empty where a local build leaves them to the project.

    `may_be_pure` holds where the project's files declare no extension.
    """

    rows: tuple[Row, ...]
    dropped: tuple[Dropped, ...]
    name: str
    version: str
    occasion: Occasion
    may_be_pure: bool


@dataclass(frozen=True)
class Scope:
    """With a `machine`, the plan is for that one alone, and needs no name or version.

    `scripted` says that scripts may compile behind the backend's back. With `jobs`, rows that
    those jobs could not build are dropped.
    """

    machine: Platform | None = None
    scripted: bool = True
    free_threaded: bool = False
    needs_name: bool = True
    jobs: JobSettings | None = None


def occasion_of(options: VersionOptions, project: Project) -> Occasion:
    when = release.occasion(options)
    if project.is_source_distribution and options.build_kind == "auto" and not when.tagged:
        return replace(when, kind="project", channel="release")
    return when


def named_by(axes: Axes) -> set[Python | Variant]:
    labels = (spec.variant for spec in axes.torch_version if spec.variant)
    return {*axes.python_version, *axes.variant, *labels}


def plan(options: MatrixOptions, project: Project, scope: Scope) -> Plan:
    options = replace(options, axes=options.axes.with_one_variant_source())
    when, local = occasion_of(options.version, project), scope.machine is not None
    overrides = Overrides(options)
    preferred = [Rule.parse(text, RULE_KEYS) for text in options.pull_request_cells]
    finder = CellFinder(options, project)
    cells = _cells(finder, options, project, scope)
    # A machine or a flag that takes a part of the matrix leaves some rules idle.
    if not local:
        finder.warn_of_unused()
        overrides.warn_of_unused(cells)

    supplies = Supplies(scope.jobs, options.torch)
    identity = identify(
        project, options, when, cells[0], local=local, needs_name=scope.needs_name and not local
    )
    nightly = when.channel == "nightly"
    rows = [
        wheels.row_of(cell, options, overrides, identity, nightly=nightly)
        for cell in filter(supplies.has_python, cells)
    ]
    # A cell that only tests another's wheel needs no toolkit.
    rows = wheels.mark_for_publishing(list(filter(supplies.has_toolkit, wheels.merge(rows))))
    dropped = finder.dropped
    dropped += supplies.dropped
    if not rows:
        raise finder.nothing_left()
    check_release(when, named_by(options.axes), rows, dropped)
    if when.event and rules.wants_few_rows(when.event, options.full_matrix_label):
        rows, spared = _for_pull_request(rows, preferred)
        labels = " or ".join(options.full_matrix_label)
        dropped += [
            Dropped(cell.name, f"A pull request needs the label {labels}.") for cell in spared
        ]
    return Plan(
        tuple(replace(row, occasion=when) for row in rows),
        tuple(dict.fromkeys(dropped)),
        identity.name,
        identity.version,
        when,
        may_be_pure=not project.declares_extensions,
    )


def _cells(
    finder: CellFinder, options: MatrixOptions, project: Project, scope: Scope
) -> list[Cell]:
    axes, host = options.axes, scope.machine
    pythons = list(dict.fromkeys(axes.python_version))
    platforms = list(dict.fromkeys(axes.platform)) or [host or Platform()]
    if host:
        reason = f"This machine is {host}."
        finder.dropped += [Dropped(str(each), reason) for each in platforms if each != host]
        platforms = [each for each in platforms if each == host]
        pythons = pythons or [_local_python(project)]
    compilers = list(dict.fromkeys(axes.compiler)) or [_compiler(options, project, scope)]
    if cells := finder.cells(pythons, compilers, platforms, free_threaded=scope.free_threaded):
        return cells
    raise finder.nothing_left()


def _local_python(project: Project) -> Python:
    """The machine's version, or the nearest that the project allows."""
    from torchship.environment.prefix import host_python

    host = replace(host_python(), patch="")
    others = sorted(range(8, host.minor + 8), key=lambda minor: abs(minor - host.minor))
    return next(filter(project.supports, [host, *map(Python, others)]), host)


def _compiler(options: MatrixOptions, project: Project, scope: Scope) -> Compiler:
    needed = "pure" not in options.build_once and (scope.scripted or project.may_compile)
    return Compiler() if needed else Compiler("none")


def _for_pull_request(
    rows: Sequence[Row], preferred: Sequence[Rule]
) -> tuple[list[Row], list[Cell]]:
    """The rows to build, and the cells left out."""
    cells = sorted((cell for row in rows for cell in row.test_cells), key=lambda cell: cell.python)
    wanted = {cell for cell in cells if rules.any_match(preferred, cell_fields(cell))}
    if not wanted:
        if preferred:
            report.warning("pull-request-cells matches no cell, so the oldest Python's are built.")
        wanted = {
            *{
                (cell.torch.version, cell.variant, cell.compiler, cell.platform): cell
                for cell in reversed(cells)
            }.values()
        }
    kept = [
        replace(row, checks=checks)
        for row in rows
        if (checks := tuple(check for check in row.checks if check.cell in wanted))
    ]
    return kept, [cell for cell in cells if cell not in wanted]


def show(planned: Plan) -> None:
    """Print the rows and the dropped cells, and add them to the job summary."""
    when = planned.occasion

    def wheel(row: Row) -> str:
        unknown = planned.may_be_pure and not {"pure", "abi3"} & set(row.claim)
        return f"{row.wheel_name} (py3-none-any if it is pure)" if unknown else row.wheel_name

    def published(row: Row) -> str:
        return f"to {when.channel}" if row.publish and when.publish else "no"

    report.table(
        f"{planned.name} {planned.version}".strip() + f": {when.kind} build",
        ("Cell", "Torch", "Wheel", "Tested on", "Published"),
        [
            (
                row.name,
                f"{row.cell.torch.version} ({row.cell.torch.source})",
                wheel(row),
                report.counted(len(row.checks), "cell"),
                published(row),
            )
            for row in planned.rows
        ],
    )
    if planned.dropped:
        dropped = [(each.name, each.reason) for each in planned.dropped]
        report.table("Dropped", ("Cell", "Reason"), dropped)
