"""Plans from given rows: those of an earlier plan stay, and others get a torch and a version."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Any

from torchship.builder.run import Run
from torchship.compat.test_infra import inputs
from torchship.core import report, values
from torchship.core.errors import BadInputError, NoMatchError, RefusedError
from torchship.matrix import wheels
from torchship.matrix.availability import Availability
from torchship.matrix.cells import CellFinder, TorchTarget
from torchship.matrix.commands import MatrixOptions
from torchship.matrix.dropped import Dropped, check_release
from torchship.matrix.identity import Identity, identify
from torchship.matrix.overrides import Overrides
from torchship.matrix.plan import Plan, check_event_rules, named_by, occasion_of
from torchship.matrix.torches import TorchEntry
from torchship.model.cell import Cell, Channel, Compiler
from torchship.model.occasion import Occasion
from torchship.model.row import Row, Runner
from torchship.model.versions import VersionSpec
from torchship.project.facts import Project

Given = list[dict[str, Any]]


def _resolved(
    given: Given, options: MatrixOptions, project: Project
) -> tuple[dict[int, Cell], list[Dropped], dict[str, list[Dropped]]]:
    """The cell of each row that has no torch yet, by the row's place.

    Then what was dropped, and the part of it that left a version of torch with no row.
    """
    groups: dict[tuple[Channel | None, str], dict[int, TorchTarget]] = defaultdict(dict)
    for index, row in enumerate(given):
        if "torch" not in row:
            asked = inputs.request(row, options.axes)
            target = TorchTarget(asked.python, asked.variant, asked.platform)
            groups[asked.channel, asked.version][index] = target
    cells, dropped, unserved = {}, [], {}
    usual = str(next(iter(options.axes.compiler), Compiler()))
    for (channel, version), targets in groups.items():
        axes = replace(options.axes, torch_channel=channel)
        finder = CellFinder(replace(options, axes=axes), project)
        entry = TorchEntry(VersionSpec.parse(version), channel) if version else finder.entries[0]
        torches = finder.resolve(list(filter(finder.supported, targets.values())), entry)
        dropped += finder.dropped
        if version and not torches:
            unserved[version] = finder.dropped
        for index, target in targets.items():
            if target in torches:
                compiler = values.convert(given[index].get("compiler") or usual, Compiler)
                compiler = compiler.on(target.platform)
                cells[index] = Cell(
                    target.python, torches[target], compiler, target.platform, entry.word
                )
    return cells, dropped, unserved


def _identity(
    row: Row, options: MatrixOptions, project: Project, when: Occasion, run: Run
) -> Identity:
    found = identify(project, options, when, row.cell, run, needs_name=False)
    if when.kind == "nightly" and inputs.same_night(row.version, found.version):
        return replace(found, version=row.version)
    return found


def complete(
    given: Given,
    options: MatrixOptions,
    project: Project,
    run: Run,
    *,
    expects_images: bool,
    rename: bool,
) -> tuple[Plan, Given]:
    """The plan, and each of its rows as it was given.

    With `rename`, every row gets this checkout's name and version, even if it has them.
    """
    label = options.cells.local_label or "variant"
    options = replace(options, cells=replace(options.cells, local_label=label))
    when, overrides = occasion_of(options.version, project), Overrides(options)
    rows = {index: Row.from_json(row) for index, row in enumerate(given) if "torch" in row}
    if options.merge and not any(row.merged for row in rows.values()):
        raise BadInputError(
            "merge is set, and the given rows were not planned for it.",
            fix="Let torchship plan the rows, or merge their wheels with merge-wheels.",
        )
    # A row of this very event has passed its plan's check.
    foreign = (row for row in rows.values() if row.only_for not in ("", overrides.event))
    if when.publish and (other := next(foreign, None)):
        raise RefusedError(
            f"This run publishes, and {other.name} was planned only for {other.only_for}.",
            fix="Give rows that were planned for this run's own event.",
        )
    cells, dropped, unserved = _resolved(given, options, project)
    check_event_rules(when, cells.values(), options, overrides)
    for index, cell in cells.items():
        row = wheels.row_of(
            cell, options, overrides, Identity("", ""), nightly=when.channel == "nightly"
        )
        fields = row.runner.to_json() | inputs.place(given[index], cell.platform)
        place = Runner.from_json(fields)
        rows[index] = replace(row, runner=place, checks=(replace(row.checks[0], runner=place),))
    named = named_by(options.axes)
    # In test-infra's form, rows come from its defaults. Any others are the user's own list.
    if not expects_images:
        named |= {each for row in rows.values() for each in (row.cell.python, row.cell.variant)}
        named |= {each.variant for each in dropped if each.variant}
    runner = options.cells.runner if options.cells.given_by("runner") == "caller" else ()
    available = Availability(run, options.torch, runner, expects_images=expects_images)
    rows = {
        index: row
        for index, row in rows.items()
        if available.has_python(row.cell) and available.has_toolkit(row)
    }
    dropped += available.dropped
    if not rows:
        raise NoMatchError(
            "No row is left to build.",
            details=[f"{each.name}: {each.reason}" for each in dropped[:20]],
            fix="Give a matrix with rows that torch has wheels for.",
        )
    check_release(when, named, list(rows.values()), dropped, {} if expects_images else unserved)
    order, answer = sorted(rows), run.backend_answer
    if unnamed := [index for index in order if rename or not rows[index].version]:
        found = _identity(rows[unnamed[0]], options, project, when, run)
        answer = found.answer
        for index in unnamed:
            rows[index] = replace(
                rows[index], project_name=found.name, version=found.version, artifact=""
            )
    names = [rows[index].name for index in order]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise BadInputError(f"Two rows describe {repeated}.", fix="Keep one of them.")
    marked = wheels.mark_for_publishing([replace(rows[index], occasion=when) for index in order])
    first, pure = marked[0], not project.declares_extensions
    if when.tagged and first.version != str(when.tagged) and not options.version.package_version:
        report.warning(
            f"The tag names {when.tagged}, and the rows keep their version, {first.version}."
        )
    planned = Plan(
        tuple(marked), tuple(dropped), first.project_name, first.version, when, pure, answer
    )
    return planned, [given[index] for index in order]
