"""The `wheels` command: every cell that this machine can build, end to end."""

from __future__ import annotations

import json
import traceback
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from torchship.builder import jobs
from torchship.compat.test_infra.fields import row_json
from torchship.core import files, github, interruption, repeat, report, threads
from torchship.core.errors import BadInputError, TorchshipError, of_system
from torchship.core.options import Outputs, declared
from torchship.matrix import plan
from torchship.matrix.plan import Scope
from torchship.model.cell import Platform
from torchship.model.occasion import Occasion
from torchship.model.row import Row, fields_of
from torchship.pipeline import cell, set_aside
from torchship.pipeline.cell import Progress
from torchship.pipeline.commands import WheelsOptions
from torchship.project.facts import Project
from torchship.project.folder import require_project, unpacked

_STAGES = ("environment", "torch", "build", "audit", "test")


def _rows(options: WheelsOptions, project: Path) -> Sequence[Row]:
    if options.cell:
        row, machine = Row.from_json(fields_of(options.cell)), Platform.host()
        if row.cell.platform != machine:
            raise BadInputError(
                f"This row is for {row.cell.platform}, and this machine is {machine}.",
                fix="Build it on a runner of that platform.",
            )
        return [row]
    version, build = options.matrix.version, options.build
    # A dry run for a named event shows what CI would do, on every platform.
    as_in_ci = options.dry_run and bool(version.event or version.ref)
    scope = Scope() if as_in_ci else Scope(Platform.host(), scripted=build.is_scripted)
    with report.stage("Plan"):
        planned = plan.plan(options.matrix, Project(project, version.version_file), scope)
    if options.dry_run or planned.dropped:
        plan.show(planned)
    return planned.rows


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


def _show_repeat(outcome: Progress, options: WheelsOptions) -> None:
    row = json.dumps(outcome.row.to_json(), separators=(",", ":"))
    lock, told = outcome.lock_file, {"cell": "", "directory": "", "lock_file": ""}
    again = replace(
        options,
        cell=row,
        conda=replace(options.conda, lock_file=lock if lock and lock.exists() else None),
        origins={**options.origins, **told},
    )
    without = ("prefix", "output_dir", "test_results_dir")
    repeat.show("wheels", again, outcome.row.name, without=without)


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


def _make_all(rows: Sequence[Row], options: WheelsOptions, project: Path) -> list[Progress]:
    """One failure stops no other cell."""
    build = options.build
    budget = build.compiling.jobs or min(jobs.budget(row.cell.variant) for row in rows)
    at_once = min(len(rows), budget, options.parallel or max(1, budget // 2))
    if build.source.in_place:
        at_once = 1
    if at_once > 1:
        build = replace(build, compiling=replace(build.compiling, jobs=budget // at_once))
    job = cell.Job(
        project=project,
        output_dir=options.paths.output_dir,
        sources=options.matrix.torch,
        conda=options.conda,
        build=build,
        tests=options.tests if options.test else None,
        prefix=options.prefix,
        torches=None if options.cell else options.matrix.axes.torch_version,
    )
    # Cells that differ only by compiler give wheels of one name.
    twins = len(rows) > 1

    def make(row: Row) -> Progress:
        outcome = Progress(row)
        output = options.paths.output_dir
        if twins and not row.publish:
            output /= str(row.cell.compiler)
        if at_once == 1:
            report.info(f"Cell {row.name}")
        try:
            with report.labelled(row.name) if at_once > 1 else nullcontext():
                cell.make(outcome, job, row.occasion or Occasion.of(github.event()), output)
        except Exception as error:
            interruption.check()
            outcome.error = _explained(error)
            if len(rows) > 1:
                report.error(f"{row.name}: {outcome.error}")
        return outcome

    return threads.each(make, rows, workers=at_once)


def _describe(outcome: Progress) -> dict[str, Any]:
    wheel = outcome.wheel
    return {
        "name": outcome.row.name,
        "wheel": wheel,
        "kept-wheel": outcome.kept.wheel if outcome.kept else None,
        "size": wheel.stat().st_size if wheel else None,
        "sha256": files.sha256(wheel) if wheel else None,
        "torch-version": outcome.row.cell.torch.version,
        "seconds": {stage: round(seconds, 2) for stage, seconds in outcome.seconds.items()},
        "cache-hits": outcome.cache_use.hits,
        "cache-misses": outcome.cache_use.misses,
    }


def _show_table(
    outcomes: Sequence[Progress], described: Sequence[dict[str, Any]], output: Path
) -> None:
    rows = [
        (
            outcome.wheel.relative_to(output) if outcome.wheel else f"{outcome.row.name} FAILED",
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


def _check_single_cell_options(options: WheelsOptions, rows: Sequence[Row]) -> None:
    if len(rows) > 1 and options.prefix:
        raise BadInputError(
            f"--prefix holds one environment, and there are {len(rows)} cells.",
            fix="Narrow the matrix to one cell, or drop --prefix.",
        )
    if len(rows) > 1 and (path := options.conda.lock_file) and "{cell}" not in str(path):
        raise BadInputError(
            f"A lock describes one cell, and there are {len(rows)}.",
            fix="Put {cell} in the path, as in locks/{cell}.json.",
        )


def wheels(options: WheelsOptions) -> Outputs:
    output = options.paths.output_dir.absolute()
    with unpacked(options.paths.directory) as project:
        if not options.build.build_command:
            require_project(project)
        rows = _rows(options, project)
        if options.dry_run:
            _show_settings(options)
            return {"wheels": [], "output-dir": output, "cells": list(map(row_json, rows))}
        _check_single_cell_options(options, rows)
        files.require_writable_folder(output)
        outcomes = _make_all(rows, options, project)
    described = list(map(_describe, outcomes))
    made = [outcome.wheel for outcome in outcomes if outcome.wheel]
    outputs: Outputs = {"wheels": made, "output-dir": output, "cells": described}
    failed = [outcome for outcome in outcomes if outcome.error]
    if made:
        _show_table(outcomes, described, output)
    for outcome in failed:
        _show_repeat(outcome, options)
        if outcome.kept:
            set_aside.show(outcome.kept, options)
    if not (error := failed[0].error if failed else None):
        return outputs
    if len(outcomes) > 1:
        summary = TorchshipError(
            f"{len(failed)} of {len(outcomes)} cells failed.",
            details=[f"{each.row.name}: {each.error and each.error.message}" for each in failed],
            fix="The cause of each is above.",
        )
        summary.exit_code, error = error.exit_code, summary
    error.outputs = outputs
    raise error
