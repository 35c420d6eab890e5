"""The `wheels` command: every cell that this machine can build, end to end."""

from __future__ import annotations

import json
import shutil
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from torchship.builder import jobs
from torchship.builder.run import Run
from torchship.compat.test_infra.fields import row_json
from torchship.compile_cache import summary
from torchship.core import (
    changes,
    files,
    github,
    interruption,
    repeat,
    report,
    threads,
    untracked,
    values,
)
from torchship.core.errors import BadInputError, TorchshipError, of_system, placed
from torchship.core.options import Outputs, declared
from torchship.core.repeat import FailedCell
from torchship.matrix import compile_jobs, display, locked, missing, plan
from torchship.matrix.overrides import Overrides
from torchship.matrix.wheels import mark_for_sdist, wants_sdist, warn_of_other_tags
from torchship.model.occasion import Occasion
from torchship.model.row import Row, fields_of
from torchship.model.shard import PEERS, CompileShard
from torchship.pipeline import cell, failed_wheel, merged, verdict
from torchship.pipeline.cell import Progress
from torchship.pipeline.commands import WheelsOptions
from torchship.project.facts import Project
from torchship.project.folder import require_project, unpacked
from torchship.provision import offering_siblings, scratch
from torchship.testing import shards

_STAGES = ("environment", "torch", "build", "audit", "test")
# Publishing searches folders at any depth, but no hidden one.
_TRIALS = ".trials"
# More would push the verdict off the screen. The job summary has them all.
_MOST_REPEATED = 4


def _shard(options: WheelsOptions) -> CompileShard | None:
    given = fields_of(options.cell).get(PEERS) or {}
    places = values.convert(given, Mapping[str, str])
    peers = {unread: CompileShard.parse(place) for unread, place in places.items()}
    return options.compile_shard and replace(options.compile_shard, peers=peers)


def _run(options: WheelsOptions, project: Path) -> Run:
    return Run(
        project=project,
        sources=options.matrix.torch,
        build=options.build,
        conda=options.conda,
        output_dir=options.paths.output_dir,
        prefix=options.prefix,
        prefix_if_needed=options.prefix_if_needed,
        torches=None if options.cell else options.matrix.axes.torch_version,
        shard=_shard(options),
    )


def _rows(options: WheelsOptions, project: Path) -> Sequence[Row]:
    if options.cell:
        row, machine = Row.from_json(fields_of(options.cell)), _run(options, project).platform
        if row.cell.platform != machine:
            raise BadInputError(
                f"This row is for {row.cell.platform}, and this machine is {machine}.",
                fix="Build it on a runner of that platform.",
            )
        if options.dry_run:
            _show_settings(options)
        # The plan has given the config's source distribution to one row.
        asked = options.given_by("sdist") == "caller"
        return [replace(row, sdist=options.sources.sdist) if asked else row]
    version, run = options.matrix.version, _run(options, project)
    # A dry run for a named event shows what CI would do, on every platform.
    as_in_ci = options.dry_run and bool(version.event or version.ref)
    facts = Project(project, version.version_file)
    with report.stage("Plan"):
        planned = plan.plan(options.matrix, facts, run, local=not as_in_ci)
        planned = missing.keep(planned, options.matrix.missing_from)
    if options.dry_run:
        _show_settings(options)
    if options.dry_run or planned.dropped:
        _show_plan(planned, options, project)
    return (
        mark_for_sdist(planned.rows)
        if wants_sdist(options.sources, options.matrix)
        else planned.rows
    )


def _show_plan(planned: plan.Plan, options: WheelsOptions, project: Path) -> None:
    checks = (check for row in planned.rows for check in row.checks)
    suites = (changes.applied(options.tests.shards, each.settings, project) for each in checks)
    compiles = compile_jobs.plan(planned.rows, Overrides(options.matrix), project)
    display.show(
        planned,
        compile_jobs=sum(map(len, compiles)),
        test_jobs=sum(max(1, len(shards.declared(each))) for each in suites),
    )


def _show_settings(options: WheelsOptions) -> None:
    rows = [
        (
            each.name,
            "***" if each.traits.secret else ", ".join(repeat.spelled(each.value_in(options))),
            options.origins[each.attribute],
        )
        for each in declared(WheelsOptions)
        if options.given(each.attribute) and each.attribute != "dry_run"
    ]
    report.table("Settings (all others are defaults)", ("Setting", "Value", "From"), rows)


def _failed_cells(outcome: Progress) -> list[FailedCell]:
    """The cells whose tests failed, or else the one that builds."""
    row, kept = outcome.row, outcome.kept
    fields = row.to_json()
    builder = FailedCell(fields, word=row.cell.word, folder=kept.project if kept else None)
    # Any cell makes the same pure wheel, but a lock is for one.
    is_shared = "pure" in row.claim and not outcome.lock_file
    return [
        replace(
            builder,
            fields=fields | check.to_json(),
            builder=None if is_shared or check.cell == row.cell else builder,
            word=check.cell.word,
        )
        for check in outcome.tested.failed
    ] or [builder] * bool(outcome.error)


def _show_next_steps(outcomes: Sequence[Progress], options: WheelsOptions) -> None:
    for kept in [outcome.kept for outcome in outcomes if outcome.kept][:_MOST_REPEATED]:
        failed_wheel.show(kept)
    failed = [(outcome, each) for outcome in outcomes for each in _failed_cells(outcome)]
    for number, (outcome, each) in enumerate(failed, 1):
        row = json.dumps(outcome.row.to_json(), separators=(",", ":"))
        again = replace(options, cell=row, origins={**options.origins, "cell": ""})
        lock = outcome.lock_file
        if github.active() and options.lock_report and lock and lock.exists():
            conda = replace(options.conda, lock_file=lock)
            again = replace(again, conda=conda, origins={**again.origins, "lock_file": ""})
        # A row does not say which word led to its torch.
        each = replace(each, word=None) if options.cell else each
        last = min(len(failed), _MOST_REPEATED)
        repeat.show_cell("wheels", again, each, in_log=(number <= last) + (number == last))
    if len(failed) > _MOST_REPEATED:
        report.next_step("For the other cells that failed, put in their versions.")


def _explained(error: Exception) -> TorchshipError:
    if isinstance(error, TorchshipError):
        return error
    if isinstance(error, OSError):
        return of_system(error)
    return TorchshipError(
        f"torchship itself failed: {error!r}",
        details=traceback.format_exception(error),
        fix="Report this, with the lines above.",
    )


def _is_apart(row: Row, options: WheelsOptions) -> bool:
    """Whoever passes a row decides where its wheel goes, and what its failure means."""
    return row.is_trial and not options.cell


def _is_allowed(outcome: Progress, options: WheelsOptions) -> bool:
    return bool(outcome.error) and outcome.row.may_fail and not options.cell


def _group(row: Row) -> str:
    """All builds that go through the compiler cache have one store, whatever their cells."""
    return "" if row.shares_objects else row.name


def _make_all(rows: Sequence[Row], options: WheelsOptions, project: Path) -> list[Progress]:
    """Make each row's wheel. One failure stops no other cell."""
    build = options.build
    budget = build.compiling.jobs or min(jobs.budget(row.cell.variant) for row in rows)
    at_once = min(len(rows), budget, options.parallel or max(1, budget // 2))
    if any(changes.applied(build, row.settings, project).source.in_place for row in rows):
        at_once = 1
    # Cells that share objects also share their jobs, as they need them.
    groups = list(dict.fromkeys(map(_group, rows)))
    if at_once > 1:
        share = budget // min(at_once, len(groups))
        build = replace(build, compiling=replace(build.compiling, jobs=share))
    run, tests = (
        replace(_run(options, project), build=build),
        options.tests if options.test else None,
    )
    # Cells that differ only by compiler give wheels of one name.
    twins = len(rows) > 1

    outcomes = list(map(Progress, rows))
    limit = options.matrix.max_file_size
    # A workflow's job builds one part, and another job merges.
    whole = not (options.cell or options.compile_shard)
    parts = {
        name: [each for each in outcomes if each.row.merged == name]
        for name in dict.fromkeys(row.merged for row in rows if row.merged and whole)
    }

    def output_of(row: Row, *, publish: bool) -> Path:
        output = options.paths.output_dir
        if _is_apart(row, options):
            return output / _TRIALS / row.name
        return output / str(row.cell.compiler) if twins and not publish else output

    @contextmanager
    def for_cell(outcome: Progress) -> Iterator[None]:
        row = outcome.row
        try:
            with report.labelled(row.name) if at_once > 1 else nullcontext():
                yield
        except Exception as error:
            interruption.check()
            outcome.error = _explained(error)
            text = placed(report.abridged(outcome.error), outcome.error.file, outcome.error.line)
            if _is_allowed(outcome, options):
                report.warning(f"{row.name} failed, which is allowed: {text}")
            elif len(rows) > 1:
                report.error(f"{row.name}: {text}")

    def make(outcome: Progress, folder: Path) -> None:
        row = outcome.row
        occasion = row.occasion or Occasion.of(github.event())
        own = replace(run, occasion=occasion, lock_dir=folder / str(groups.index(_group(row))))
        if at_once == 1:
            report.info(f"Cell {row.name}")
        with for_cell(outcome):
            if options.compile_shard:
                cell.compile_shard(outcome, own)
            elif row.merged in parts:
                merged.require_room(parts[row.merged], limit)
                cell.make_part(outcome, own, folder / row.name, tests)
            else:
                cell.make(outcome, own, output_of(row, publish=row.publish), tests)

    def merge(group: Sequence[Progress]) -> None:
        output = output_of(group[0].row, publish=all(each.row.publish for each in group))
        merged.finish(group, run, output, limit, for_cell)

    with scratch() as folder:
        threads.each(lambda outcome: make(outcome, folder), outcomes, workers=at_once)
        threads.each(merge, parts.values(), workers=at_once)
    return outcomes


def _describe(outcome: Progress) -> dict[str, Any]:
    wheel, row = outcome.wheel, outcome.row
    return {
        "name": outcome.row.name,
        "wheel": wheel,
        "kept-wheel": outcome.kept.wheel if outcome.kept else None,
        "allowed-failures": [row.name]
        if outcome.error and row.may_fail
        else outcome.tested.allowed,
        "size": wheel.stat().st_size if wheel else None,
        "sha256": files.sha256(wheel) if wheel else None,
        "torch-version": outcome.row.cell.torch.version,
        "seconds": {stage: round(seconds, 2) for stage, seconds in outcome.seconds.items()},
        **summary.outputs(outcome.cache_use),
    }


def _show_table(
    outcomes: Sequence[Progress], described: Sequence[dict[str, Any]], output: Path
) -> None:
    def title(outcome: Progress) -> object:
        failure = "failed, allowed" if outcome.row.may_fail else "FAILED"
        failure = failure if outcome.error else "is not merged"
        return (
            outcome.wheel.relative_to(output) if outcome.wheel else f"{outcome.row.name} {failure}"
        )

    rows = [
        (
            title(outcome),
            report.size(facts["size"]) if outcome.wheel else "-",
            facts["sha256"] or "-",
            facts["torch-version"],
            *(f"{outcome.seconds[s]:.1f} s" if s in outcome.seconds else "-" for s in _STAGES),
            outcome.cache_use,
        )
        for outcome, facts in zip(outcomes, described, strict=True)
    ]
    stages = ("Environment", "Install torch", "Build", "Audit", "Test")
    columns = ("Wheel", "Size", "SHA-256", "Torch", *stages, "Cache hits")
    report.table(f"Wheels in {output}", columns, rows)


def _show_shard(shard: CompileShard, outcomes: Sequence[Progress]) -> None:
    rows = [
        (each.row.name, f"{each.seconds['build']:.1f} s", each.cache_use)
        for each in outcomes
        if "build" in each.seconds
    ]
    report.table(f"Shard {shard}", ("Cell", "Compile", "Cache hits"), rows)


def _check_single_cell_options(options: WheelsOptions, rows: Sequence[Row]) -> None:
    if len(rows) > 1 and options.prefix:
        raise BadInputError(
            f"--prefix holds one environment, and there are {len(rows)} cells.",
            fix="Narrow the matrix to one cell, or drop --prefix.",
        )
    paths = filter(None, (options.conda.lock_file, options.lock_report))
    if len(rows) > 1 and any(locked.EACH_CELL not in str(path) for path in paths):
        raise BadInputError(
            f"A lock describes one cell, and there are {len(rows)}.", fix=locked.EACH_CELL_FIX
        )


def _make_and_report(rows: Sequence[Row], options: WheelsOptions, project: Path) -> list[Progress]:
    """Make the wheels, and write their locks to lock-report.

    With no lock-file, each cell writes its lock straight to lock-report.
    """
    pattern = options.lock_report
    if not pattern:
        return _make_all(rows, options, project)
    reports = [locked.path_for(pattern, row) for row in rows]
    if own := options.conda.lock_file:
        outcomes = _make_all(rows, options, project)
        for row, path in zip(rows, reports, strict=True):
            if (used := locked.path_for(own, row)).is_file() and used.resolve() != path.resolve():
                path.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(used, path)
        return outcomes
    for path in reports:
        path.unlink(missing_ok=True)
    conda = replace(options.conda, lock_file=pattern)
    return _make_all(rows, replace(options, conda=conda), project)


def wheels(options: WheelsOptions) -> Outputs:
    output = options.paths.output_dir.absolute()
    with (
        unpacked(options.paths.directory) as project,
        offering_siblings(project, options.siblings.sibling_wheels),
    ):
        overridden = options.cell or Overrides(options.matrix).set_any("build-command")
        if not (options.build.build_command or overridden):
            require_project(project)
        rows = _rows(options, project)
        if options.dry_run or not rows:
            cells = list(map(row_json, rows))
            nothing = {"failed": 0, "coverage": None, "coverage-file": None}
            return {"wheels": [], "output-dir": output, "sdist": "", "cells": cells, **nothing}
        _check_single_cell_options(options, rows)
        if not options.compile_shard:
            if not options.paths.given("output_dir"):
                untracked.hide(output)
            files.require_writable_folder(output)
        outcomes = _make_and_report(rows, options, project)
    described = list(map(_describe, outcomes))
    made = [each.wheel for each in outcomes if each.wheel and not _is_apart(each.row, options)]
    sdist = next((outcome.sdist for outcome in outcomes if outcome.sdist), None)
    outputs: Outputs = {
        "wheels": list(dict.fromkeys(made)),
        "output-dir": output,
        "sdist": sdist or "",
        "cells": described,
    }
    failed = [outcome for outcome in outcomes if outcome.error]
    summary.show([outcome.cache_use for outcome in outcomes], options.build.objects)
    warn_of_other_tags((each.row, each.wheel) for each in outcomes if each.wheel)
    if options.compile_shard:
        _show_shard(options.compile_shard, outcomes)
    if any(outcome.wheel for outcome in outcomes):
        _show_table(outcomes, described, output)
    if sdist:
        facts = (sdist.name, report.size(sdist.stat().st_size), files.sha256(sdist))
        report.table("Source distribution", ("File", "Size", "SHA-256"), [facts])
    _show_next_steps(outcomes, options)
    outputs |= verdict.show(outcomes, options.tests.test_results_dir)
    needed = [outcome for outcome in failed if not _is_allowed(outcome, options)]
    if error := verdict.error_of(needed, len(outcomes)):
        error.outputs = outputs
        raise error
    return outputs
