"""The last job of a workflow: one result that is fit to be a required check."""

from __future__ import annotations

import os
import typing
from collections.abc import Mapping

from torchship.ci import records
from torchship.ci.commands import GateOptions, Status
from torchship.ci.records import JobRecord
from torchship.core import documents, report, values
from torchship.core.errors import BadInputError, UserCommandError, nearest
from torchship.core.options import Outputs

_WORDS = {"success": "passed", "failure": "FAILED", "cancelled": "CANCELLED"}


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
    return f"{word} ({record.note})" if record.note else word


def _show_cells(expected: tuple[str, ...], found: list[JobRecord]) -> None:
    builds = {record.artifact: record for record in found if record.stage == "build"}
    tests: dict[str, dict[str, str]] = {}
    for record in found:
        if record.stage == "test":
            tests.setdefault(record.artifact, {})[record.cell] = _outcome(record)
    lines = []
    for artifact in expected:
        build = builds.get(artifact) or JobRecord(artifact, artifact, "build", "NO RESULT")
        tested = tests.get(artifact, {}) if build.status == "success" else {}
        wheels = (f"{name} ({report.size(size)})" for name, size in build.wheels.items())
        lines.append((build.cell, _outcome(build), tested.pop(build.cell, "-"), ", ".join(wheels)))
        lines += [(cell, "-", tested[cell], f"that of {build.cell}") for cell in sorted(tested)]
    report.table("Cells", ("Cell", "Build", "Test", "Wheel"), lines)


def gate(options: GateOptions) -> Outputs:
    results = _job_results(options.needs)
    if job := min(set(options.allow_skipped) - set(results), default=""):
        raise BadInputError(f"allow-skipped names no such job: {job}.", fix=nearest(job, results))
    paths = sorted(options.records.rglob("*.json")) if options.records else []
    # Another call of the workflow in this run may have left records too.
    found = records.newest(r for r in map(records.read, paths) if r.artifact in options.expected)
    if options.expected:
        _show_cells(options.expected, found)
    else:
        report.table("Jobs", ("Job", "Result"), list(results.items()))

    problems = [
        f"job {job}: {result}"
        for job, result in results.items()
        if result != "success" and not (result == "skipped" and job in options.allow_skipped)
    ]
    problems += [f"{r.stage} of {r.cell}: {r.status}" for r in found if r.status != "success"]
    recorded = {record.artifact for record in found if record.stage == "build"}
    problems += [f"build of {name}: no result" for name in options.expected if name not in recorded]
    if problems:
        raise UserCommandError(
            "Not every job succeeded.", details=problems, fix="See the logs of those jobs."
        )
    return {
        "wheels": sorted({name for record in found for name in record.wheels}),
        "artifact-pattern": os.path.commonprefix(options.expected) + "*",  # noqa: RUF071
    }
