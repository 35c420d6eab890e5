"""The `wheels` command: every cell that this machine can build, end to end."""

from __future__ import annotations

import dataclasses
import json
import shlex
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from torchship.builder import jobs
from torchship.builder import source as sources
from torchship.core import documents, files, github, report, threads, values
from torchship.core.errors import BadInputError, TorchshipError
from torchship.core.options import Outputs, declared
from torchship.matrix import plan
from torchship.model.cell import Platform
from torchship.model.row import Row
from torchship.pipeline import cell
from torchship.pipeline.cell import Outcome
from torchship.pipeline.commands import WheelsOptions

_STAGES = ("environment", "torch", "build", "audit", "test")
# These describe the machine that the job ran on, or the plan that the row already holds.
_NOT_REPEATED = ("cell", "prefix", "lock_file", "output_dir", "directory", "test_results_dir")


def _rows(options: WheelsOptions, project: Path) -> Sequence[Row]:
    if options.cell:
        row = Row.from_json(documents.parse_json(options.cell, "--cell"))
        if row.cell.platform != Platform.host():
            raise BadInputError(
                f"This row is for {row.cell.platform}, and this machine is {Platform.host()}.",
                fix="Build it on a runner of that platform.",
            )
        return [row]
    # A dry run for a named event shows what CI would do, on every platform.
    as_in_ci = options.dry_run and bool(options.event or options.ref)
    with report.stage("Plan"):
        planned = plan.plan(options, project, local=not as_in_ci)
    if options.dry_run or planned.dropped:
        plan.show(planned)
    return planned.rows


def _spelled(value: Any) -> list[str]:
    """The texts that, each given to an option's flag, make this value."""
    if isinstance(value, dict):
        return (
            [json.dumps(value)]
            if any("\n" in v for v in value.values())
            else [f"{key}={item}" for key, item in value.items()]
        )
    if isinstance(value, tuple):
        if any(isinstance(item, dict) for item in value):
            return [json.dumps(value)]
        texts = list(map(str, value))
        plain = all(values.split(t, how) == [t] for t in texts for how in values.Split)
        return texts if plain else [json.dumps(texts)]
    return [str(value).lower() if isinstance(value, bool) else str(value)]


def _show_settings(options: WheelsOptions) -> None:
    rows = [
        (
            each.name,
            "***" if each.traits.secret else ", ".join(_spelled(getattr(options, each.attribute))),
            options.origins[each.attribute],
        )
        for each in declared(WheelsOptions)
        if options.given(each.attribute) and each.attribute != "dry_run"
    ]
    report.table("Settings (all others are defaults)", ("Setting", "Value", "From"), rows)


def repeat_command(outcome: Outcome, options: WheelsOptions) -> str:
    """Settings from the config are left out, since the checkout brings them along."""
    words = ["torchship", "wheels", str(options.directory)]
    for each in declared(WheelsOptions):
        origin = options.origins.get(each.attribute, "[")
        if not (origin.startswith("[") or each.traits.secret or each.attribute in _NOT_REPEATED):
            words += [
                f"--{each.name}={text}" for text in _spelled(getattr(options, each.attribute))
            ]
    if outcome.lock_file:
        words.append(f"--lock-file={outcome.lock_file.name}")
    return shlex.join([*words, "--cell", json.dumps(outcome.row.to_json(), separators=(",", ":"))])


def _make_all(rows: Sequence[Row], options: WheelsOptions, project: Path) -> list[Outcome]:
    """One failure stops no other cell."""
    budget = options.jobs or min(jobs.budget(row.cell.variant) for row in rows)
    at_once = min(len(rows), budget, options.parallel or max(1, budget // 2))
    if options.in_place:
        at_once = 1
    shared = dataclasses.replace(options, jobs=budget // at_once) if at_once > 1 else options
    # Cells that differ only by compiler give wheels of one name.
    twins = len(rows) > 1

    def make(row: Row) -> Outcome:
        outcome = Outcome(row)
        output = options.output_dir
        if twins and not row.publish:
            output /= str(row.cell.compiler)
        if at_once == 1:
            report.info(f"Cell {row.name}")
        try:
            with report.labelled(row.name) if at_once > 1 else nullcontext():
                cell.make(outcome, shared, project, output)
        except TorchshipError as error:
            outcome.error = error
            if len(rows) > 1:
                report.error(f"{row.name}: {error}")
        return outcome

    return threads.each(make, rows, workers=at_once)


def _describe(outcome: Outcome) -> dict[str, Any]:
    wheel = outcome.wheel
    return {
        "name": outcome.row.name,
        "wheel": wheel,
        "size": wheel.stat().st_size if wheel else None,
        "sha256": files.sha256(wheel) if wheel else None,
        "torch-version": outcome.row.cell.torch.version,
        "seconds": {stage: round(seconds, 2) for stage, seconds in outcome.seconds.items()},
        "cache-hits": outcome.cache_use.hits,
        "cache-misses": outcome.cache_use.misses,
    }


def _show_table(
    outcomes: Sequence[Outcome], described: Sequence[dict[str, Any]], output: Path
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
    if len(rows) > 1 and options.lock_file and "{cell}" not in str(options.lock_file):
        raise BadInputError(
            f"A lock describes one cell, and there are {len(rows)}.",
            fix="Put {cell} in the path, as in locks/{cell}.json.",
        )


def wheels(options: WheelsOptions) -> Outputs:
    output = options.output_dir.absolute()
    with sources.unpacked(options.directory) as project:
        if not options.build_command:
            sources.require_project(project)
        rows = _rows(options, project)
        if options.dry_run:
            _show_settings(options)
            return {"wheels": [], "output-dir": output, "cells": [row.to_json() for row in rows]}
        _check_single_cell_options(options, rows)
        files.require_writable_folder(output)
        outcomes = _make_all(rows, options, project)
    described = list(map(_describe, outcomes))
    made = [outcome.wheel for outcome in outcomes if outcome.wheel]
    outputs: Outputs = {"wheels": made, "output-dir": output, "cells": described}
    failed = [outcome for outcome in outcomes if outcome.error]
    if made:
        _show_table(outcomes, described, output)
    for outcome in failed if github.active() else ():
        title = f"To repeat {outcome.row.name} on your machine"
        if outcome.lock_file:
            title += f", with {outcome.lock_file.name} from this run's reports"
        command = repeat_command(outcome, options)
        report.info(f"{title}:\n{command}")
        report.summary(title, command, preformatted=True)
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
