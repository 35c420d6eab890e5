"""The last job of a workflow: one result that is fit to be a required check."""

from __future__ import annotations

import os
import typing
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from torchship.ci import records
from torchship.ci.commands import GateOptions, Status
from torchship.ci.records import JobRecord
from torchship.core import documents, files, github, report, values
from torchship.core.errors import BadInputError, UserCommandError, nearest
from torchship.core.options import Outputs
from torchship.matrix import outcomes
from torchship.model.row import PART_PREFIX, TRIAL_PREFIX, merged_into
from torchship.testing import coverage_report

_WORDS = {"success": "passed", "failure": "FAILED", "cancelled": "CANCELLED"}
_NOT_PUBLISHED = (TRIAL_PREFIX, PART_PREFIX)


def _job_results(text: str) -> dict[str, str]:
    if text.startswith("{"):
        needs = documents.parse_json(text, "needs").items()
        results = {job: it.get("result") if isinstance(it, dict) else it for job, it in needs}
    else:
        results = values.convert(text, Mapping[str, str])
    if not results:
        raise BadInputError("needs names no job.", fix="List the jobs under the gate's `needs:`.")
    for job, result in results.items():
        if result not in typing.get_args(Status):
            raise BadInputError(
                f"The result of {job} is {result!r}, which GitHub never gives.",
                fix=f"Check that {job} is under the gate's `needs:`.",
            )
    return {job: str(result) for job, result in results.items()}


def _outcome(record: JobRecord) -> str:
    word = _WORDS.get(record.status, record.status)
    if _is_allowed(record):
        word = f"{word.lower()}, allowed"
    text = f"{word} ({record.note})" if record.note else word
    return f"{record.shard}: {text}" if record.shard else text


def _is_allowed(record: JobRecord) -> bool:
    return record.may_fail and record.status != "success"


def _show_cells(expected: tuple[str, ...], found: list[JobRecord]) -> None:
    builds = {record.artifact: record for record in found if record.stage == "build"}
    tests: dict[str, dict[str, str]] = {}
    for record in sorted(found, key=lambda record: record.shard):
        if record.stage == "test":
            cells = tests.setdefault(record.artifact, {})
            cells[record.cell] = "; ".join(filter(None, (cells.get(record.cell), _outcome(record))))
    lines = []
    for artifact in expected:
        build = builds.get(artifact) or JobRecord(artifact, artifact, "build", "NO RESULT")
        tested = tests.get(artifact, {}) if build.status == "success" else {}
        wheels = (f"{name} ({report.size(size)})" for name, size in build.wheels.items())
        lines.append((build.cell, _outcome(build), tested.pop(build.cell, "-"), ", ".join(wheels)))
        lines += [(cell, "-", tested[cell], f"that of {build.cell}") for cell in sorted(tested)]
    report.table("Cells", ("Cell", "Build", "Test", "Wheel"), lines)


def _show_torches(found: list[JobRecord]) -> None:
    """Show how each torch fared. A test with no wheel to test says nothing about its cell."""
    built = {r.artifact for r in found if r.stage == "build" and r.status == "success"}
    ran = [r.outcome for r in found if r.outcome and (r.stage == "build" or r.artifact in built)]
    outcomes.show(ran, max((record.torch_requirement for record in found), default=""))


def _pattern(expected: tuple[str, ...]) -> str:
    names = [name for name in expected if not name.startswith(_NOT_PUBLISHED)]
    return os.path.commonprefix(names) + "*" if names or not expected else "no-wheels"  # noqa: RUF071


def _shortfall(newest: Mapping[Path, JobRecord]) -> UserCommandError | None:
    """Judge each cell's shards together, since a shard cannot judge its own part."""
    cells: dict[tuple[str, str], list[Path]] = {}
    for path, record in newest.items():
        if not record.may_fail:
            cells.setdefault((record.artifact, record.cell), []).append(path)
    for (_, cell), paths in cells.items():
        if sentence := coverage_report.shortfall(records.coverage(paths)):
            return UserCommandError(sentence, details=[f"in {cell}"], fix=coverage_report.FIX)
    return None


def gate(options: GateOptions) -> Outputs:
    merged = dict.fromkeys(filter(None, map(merged_into, options.expected)))
    options = replace(options, expected=(*options.expected, *merged))
    results = _job_results(options.needs)
    if job := min(set(options.allow_skipped) - set(results), default=""):
        raise BadInputError(f"allow-skipped names no such job: {job}.", fix=nearest(job, results))
    paths = sorted(options.records.rglob("*.json")) if options.records else []
    # Another call of the workflow in this run may have left records too.
    ours = {path: r for path in paths if (r := records.read(path)).artifact in options.expected}
    newest = records.newest(ours)
    found = list(newest.values())
    if options.expected:
        _show_torches(found)
        _show_cells(options.expected, found)
    else:
        report.table("Jobs", ("Job", "Result"), list(results.items()))
    measured = records.coverage(newest)
    covered = coverage_report.of_matrix(measured, options.output_dir)
    name = f"coverage-{files.fingerprint(options.expected)[:8]}.attempt-{github.attempt()}"
    covered["coverage-artifact"] = name if covered["coverage-file"] else None
    if allowed := dict.fromkeys(record.cell for record in found if _is_allowed(record)):
        report.warning(f"These cells failed, which is allowed: {', '.join(allowed)}.")

    problems = [
        f"job {job}: {result}"
        for job, result in results.items()
        if result != "success" and not (result == "skipped" and job in options.allow_skipped)
    ]
    failed = (record for record in found if record.status != "success" and not record.may_fail)
    problems += [f"{r.stage} of {f'{r.cell} {r.shard}'.strip()}: {r.status}" for r in failed]
    recorded = {record.artifact for record in found if record.stage == "build"}
    problems += [f"build of {name}: no result" for name in options.expected if name not in recorded]
    error: UserCommandError | None
    if problems:
        error = UserCommandError(
            "Not every job succeeded.", details=problems, fix="See the logs of those jobs."
        )
    else:
        error = _shortfall(newest)
    if error:
        error.outputs = covered
        raise error
    kept = (r for r in found if not (r.may_fail or r.artifact.startswith(_NOT_PUBLISHED)))
    wheels = sorted({name for record in kept for name in record.wheels})
    return {"wheels": wheels, "artifact-pattern": _pattern(options.expected), **covered}
