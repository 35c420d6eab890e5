"""Plans the rows to build, for `generate-matrix` and for `wheels`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from torchship.builder.run import Run
from torchship.core import report
from torchship.core.errors import RefusedError
from torchship.matrix import merging, named_torches, release, rules, selectors, wheels
from torchship.matrix.availability import Availability
from torchship.matrix.cells import CellFinder
from torchship.matrix.commands import MatrixOptions, VersionOptions
from torchship.matrix.dropped import Dropped, check_release
from torchship.matrix.identity import Identity, identify
from torchship.matrix.overrides import Overrides
from torchship.matrix.rules import Rule
from torchship.model.axes import Axes
from torchship.model.cell import Cell, Compiler, Platform, Python, Variant
from torchship.model.occasion import Occasion
from torchship.model.row import Check, Row
from torchship.project.facts import Project


@dataclass(frozen=True)
class Plan:
    """The rows to build, and what they have in common.

    `name` and `version` are empty where a local build leaves them to the project.

    `may_be_pure` holds where the project's files declare no extension.
    """

    rows: tuple[Row, ...]
    dropped: tuple[Dropped, ...]
    name: str
    version: str
    occasion: Occasion
    may_be_pure: bool
    backend_answer: str


def occasion_of(options: VersionOptions, project: Project) -> Occasion:
    when = release.occasion(options, project.directory)
    if project.is_source_distribution and options.build_kind == "auto" and not when.tagged:
        # Its version is a release's, which no schedule or branch may use up.
        asked = when.publish and options.publish
        return replace(when, kind="project", channel="release", publish=asked)
    return when


def named_by(axes: Axes) -> set[Python | Variant | Platform]:
    """What a release cannot do without. Linux on one of its processors only gets a warning."""
    systems = (each for each in axes.platform if each.system != "linux")
    labels = (spec.variant for spec in axes.torch_version if spec.variant)
    return {*axes.python_version, *axes.variant, *labels, *systems}


def check_event_rules(
    when: Occasion, cells: Iterable[Cell], options: MatrixOptions, overrides: Overrides
) -> None:
    """Refuse a run that publishes, if a rule that names its event would keep a wheel out."""
    if not (when.publish and overrides.without_event):
        return
    lost = [
        cell.name
        for cell in cells
        if ((own := overrides.settings(cell)).only_for or own.allow_failure)
        and own.publish is not False
        and wheels.row_of(
            cell, options, overrides.without_event, Identity("", ""), nightly=False
        ).publish
    ]
    if lost:
        raise RefusedError(
            f"This run publishes, and a rule for the event {overrides.event} changes the build of "
            "these cells or lets them fail. Their wheels could never be published.",
            details=lost[:20],
            fix="Put a release's settings in overrides that name no event, and name only events "
            "such as pull_request. To leave the wheels out, set publish = false in the override.",
        )


def plan(
    options: MatrixOptions,
    project: Project,
    run: Run,
    *,
    local: bool,
    as_test_infra: bool = False,
) -> Plan:
    """The rows for this machine if `local`, and else those that a workflow's jobs can build.

    test-infra's rows include free-threaded Pythons, and need no name.
    """
    options = replace(options, axes=options.axes.with_one_variant_source())
    when = occasion_of(options.version, project)
    overrides = Overrides(options)
    preferred = list(map(selectors.parse, options.pull_request_cells))
    finder = CellFinder(options, project)
    # A script may compile behind the backend's back.
    scripted = run.build.is_scripted or overrides.set_any("pre-script", "build-command")
    compiles = "pure" not in options.build_once and (scripted or not local or project.may_compile)
    compiler, host = Compiler() if compiles else Compiler("none"), run.platform if local else None
    cells = _cells(finder, options.axes, project, host, compiler, free_threaded=as_test_infra)
    check_event_rules(when, cells, options, overrides)
    others = _on_test_variants(cells, finder, overrides)
    optional = {cell.name for cell in cells if overrides.settings(cell).allow_failure}
    # A machine or a flag that takes a part of the matrix leaves some rules idle.
    if not local:
        finder.warn_of_unused()
        overrides.warn_of_changed_releases()
        overrides.warn_of_unused([*cells, *(c.cell for each in others.values() for c in each)])

    available = Availability(None if local else run, options.torch)
    # An index can be asked only for a name and a version that are certain.
    vague = local and not options.missing_from
    needs_name = bool(options.missing_from) or not (local or as_test_infra)
    asked = min(
        cells, key=lambda c: (c.name in optional, c.variant.is_gpu, c.platform != Platform())
    )
    identity = identify(project, options, when, asked, run, local=vague, needs_name=needs_name)
    nightly = when.channel == "nightly"
    rows = [
        wheels.row_of(cell, options, overrides, identity, nightly=nightly)
        for cell in filter(available.has_python, cells)
    ]
    # A cell that only tests another's wheel needs no toolkit.
    rows = wheels.share(rows, run.build.compiling.cuda_architectures)
    rows = wheels.mark_for_publishing(list(filter(available.has_toolkit, rows)), options.merge)
    rows = merging.assign(rows, options, run.build)
    rows = [_with_checks(row, others) for row in rows]
    finder.dropped += available.dropped
    dropped = finder.dropped
    if not rows:
        raise finder.nothing_left()
    adding = bool(options.version.release and options.missing_from)
    needed = [each for each in dropped if each.name not in optional]
    lost = named_torches.unserved(finder, options, overrides, rows)
    check_release(when, named_by(options.axes), rows, needed, lost, adding=adding)
    wheels.warn_of_pure_labels(rows, options)
    if when.event and rules.wants_few_rows(when.event, options.full_matrix_label):
        rows, spared = _for_pull_request(rows, preferred)
        labels = " or ".join(options.full_matrix_label)
        dropped += [
            Dropped(cell.name, f"A pull request needs the label {labels}.") for cell in spared
        ]
    required = str(project.torch_requirement)
    return Plan(
        tuple(replace(row, occasion=when, torch_requirement=required) for row in rows),
        tuple(dict.fromkeys(dropped)),
        identity.name,
        identity.version,
        when,
        may_be_pure=not project.declares_extensions,
        backend_answer=identity.answer,
    )


def _cells(
    finder: CellFinder,
    axes: Axes,
    project: Project,
    host: Platform | None,
    compiler: Compiler,
    *,
    free_threaded: bool,
) -> list[Cell]:
    """The matrix's cells, or only those for `host`. `compiler` is the default."""
    pythons = list(dict.fromkeys(axes.python_version))
    platforms = list(dict.fromkeys(axes.platform)) or [host or Platform()]
    if host:
        reason = f"This machine is {host}."
        finder.dropped += [Dropped(str(each), reason) for each in platforms if each != host]
        platforms = [each for each in platforms if each == host]
        pythons = pythons or [_local_python(project)]
    compilers = list(dict.fromkeys(axes.compiler)) or [compiler]
    if cells := finder.cells(pythons, compilers, platforms, free_threaded=free_threaded):
        return cells
    raise finder.nothing_left()


def _on_test_variants(
    cells: Sequence[Cell], finder: CellFinder, overrides: Overrides
) -> dict[Cell, list[Check]]:
    """The tests that test-variant adds to each cell. None repeats a cell of the matrix."""

    def place(cell: Cell, variant: Variant) -> tuple[object, ...]:
        return cell.python, cell.torch.public_version, variant, cell.compiler, cell.platform

    taken = {place(cell, cell.variant) for cell in cells}
    found: dict[Cell, list[Check]] = defaultdict(list)
    asked: set[Variant] = set()
    for cell in cells:
        own = overrides.settings(cell)
        for variant in own.test_variant:
            asked.add(variant)
            if place(cell, variant) not in taken and (other := finder.on_variant(cell, variant)):
                taken.add(place(cell, variant))
                check = overrides.settings(other).check(other)
                found[cell].append(replace(check, may_fail=check.may_fail or own.allow_failure))
    for variant in sorted(v for v in asked if not any(v in each for each in taken)):
        report.warning(f"Nothing is tested on the test-variant {variant}; see the dropped cells.")
    return found


def _with_checks(row: Row, more: Mapping[Cell, Sequence[Check]]) -> Row:
    checks = (each for check in row.checks for each in (check, *more.get(check.cell, ())))
    return replace(row, checks=tuple(checks))


def _local_python(project: Project) -> Python:
    """The machine's version, or the nearest that the project allows."""
    from torchship.environment.prefix import host_python

    host = replace(host_python(), patch="")
    others = sorted(range(8, host.minor + 8), key=lambda minor: abs(minor - host.minor))
    return next(filter(project.supports, [host, *map(Python, others)]), host)


def _for_pull_request(
    rows: Sequence[Row], preferred: Sequence[Rule]
) -> tuple[list[Row], list[Cell]]:
    """The rows to build, and the cells left out."""
    planned = (check for row in rows for check in row.checks)
    # A cell that may fail proves nothing, so it is the last choice.
    cells = [each.cell for each in sorted(planned, key=lambda c: (c.may_fail, c.cell.python))]
    wanted = {cell for cell in cells if rules.any_match(preferred, selectors.fields(cell))}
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
