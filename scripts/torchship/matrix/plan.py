"""Plans the rows to build, for `generate-matrix` and for `wheels`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from torchship.core import report
from torchship.core.errors import BadInputError
from torchship.matrix import release, rules, wheels
from torchship.matrix.cells import Dropped, Finder
from torchship.matrix.commands import MatrixOptions
from torchship.matrix.identity import identify
from torchship.matrix.overrides import RULE_KEYS, Overrides
from torchship.matrix.rules import Rule
from torchship.model.cell import Cell, Compiler, Platform, Python
from torchship.model.occasion import Occasion
from torchship.model.row import Row, cell_fields
from torchship.project.facts import Project

Chosen = TypeVar("Chosen", bound=MatrixOptions)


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


@contextmanager
def opened(options: MatrixOptions, directory: Path) -> Iterator[Project]:
    if directory.is_dir():
        yield Project(directory, options.version_file)
    elif directory.is_file():
        from torchship.builder.source import unpacked

        with unpacked(directory) as folder:
            yield Project(folder, options.version_file)
    else:
        raise BadInputError(
            f"{directory} does not exist.", fix="Name the project's folder or source distribution."
        )


def plan(options: MatrixOptions, directory: Path, local: bool = False) -> Plan:
    """With `local`, the plan is for this machine alone."""
    with opened(options, directory) as project:
        return plan_project(options, project, local=local)


def occasion_of(options: MatrixOptions, project: Project) -> Occasion:
    when = release.occasion(options)
    if project.is_source_distribution and options.build_kind == "auto" and not when.tagged:
        return replace(when, kind="project", channel="release")
    return when


def with_one_variant_source(options: Chosen) -> Chosen:
    """`--variant cpu` replaces the config's live-variants, as it does the config's variant."""
    configured = {
        name: options.origins[name].startswith("[")
        for name in ("variant", "live_variants")
        if options.given(name)
    }
    if len(set(configured.values())) < 2:
        return options
    return (
        replace(options, variant=())
        if configured["variant"]
        else replace(options, live_variants=())
    )


def plan_project(
    options: MatrixOptions, project: Project, *, local: bool = False, test_infra: bool = False
) -> Plan:
    """As test-infra plans, free-threaded Pythons are included and no name is needed."""
    options = with_one_variant_source(options)
    when = occasion_of(options, project)
    overrides = Overrides(options)
    preferred = [Rule.parse(text, RULE_KEYS) for text in options.pull_request_cells]
    finder = Finder(options, project)
    cells = _cells(finder, options, project, local=local, free_threaded=test_infra)
    # A machine or a flag that takes a part of the matrix leaves some rules idle.
    if not local:
        finder.warn_of_unused()
        overrides.warn_of_unused(cells)

    identity = identify(
        project, options, when, cells[0], local=local, needs_name=not (local or test_infra)
    )
    nightly = when.channel == "nightly"
    rows = [wheels.row_of(cell, options, overrides, identity, nightly=nightly) for cell in cells]
    rows = wheels.mark_for_publishing(wheels.merge(rows))
    dropped = finder.dropped
    if when.event and rules.wants_few_rows(when.event, options.full_matrix_label):
        rows, spared = _for_pull_request(rows, preferred)
        labels = " or ".join(options.full_matrix_label)
        dropped += [
            Dropped(cell.name, f"A pull request needs the label {labels}.") for cell in spared
        ]
    return Plan(
        tuple(rows),
        tuple(dict.fromkeys(dropped)),
        identity.name,
        identity.version,
        when,
        may_be_pure=not project.declares_extensions,
    )


def _cells(
    finder: Finder, options: MatrixOptions, project: Project, *, local: bool, free_threaded: bool
) -> list[Cell]:
    pythons = list(dict.fromkeys(options.python_version))
    platforms = list(dict.fromkeys(options.platform)) or [Platform.host() if local else Platform()]
    if local:
        host = Platform.host()
        reason = f"This machine is {host}."
        finder.dropped += [Dropped(str(each), reason) for each in platforms if each != host]
        platforms = [each for each in platforms if each == host]
        pythons = pythons or [_local_python(project)]
    compilers = list(dict.fromkeys(options.compiler)) or [_compiler(options, project, local=local)]
    if cells := finder.cells(pythons, compilers, platforms, free_threaded=free_threaded):
        return cells
    raise finder.nothing_left()


def _local_python(project: Project) -> Python:
    """The machine's version, or the nearest that the project allows."""
    from torchship.environment.prefix import host_python

    host = replace(host_python(), patch="")
    others = sorted(range(8, host.minor + 8), key=lambda minor: abs(minor - host.minor))
    return next(filter(project.supports, [host, *map(Python, others)]), host)


def _compiler(options: MatrixOptions, project: Project, *, local: bool) -> Compiler:
    # Only `wheels` knows of the scripts that may compile behind the backend's back.
    scripted = not local or options.given("pre_script") or options.given("build_command")
    needed = "pure" not in options.build_once and (scripted or project.may_compile)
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
        return row.wheel_name + " (py3-none-any if it is pure)" * unknown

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
                f"{len(row.checks)} cell{'s' * (len(row.checks) != 1)}",
                published(row),
            )
            for row in planned.rows
        ],
    )
    if planned.dropped:
        dropped = [(each.name, each.reason) for each in planned.dropped]
        report.table("Dropped", ("Cell", "Reason"), dropped)
