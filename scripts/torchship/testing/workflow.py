"""The first and the last job of a sharded test run."""

from __future__ import annotations

import re
from collections import defaultdict
from pathlib import Path

from torchship.core import github, report
from torchship.core.errors import BadInputError, NoMatchError, UserCommandError
from torchship.core.options import Outputs
from torchship.testing import coverage_report, results, shards, summary
from torchship.testing.commands import KEPT_FOLDER, PlanOptions, ReportOptions


def _closed_gate(options: PlanOptions) -> str:
    """Why the tests are not to run, or '' if they are."""
    event = github.event()
    if event is None or not (options.run_on_events or options.run_on_label):
        return ""
    labels = {label.lower() for label in event.labels}
    if event.name in map(str.lower, options.run_on_events):
        return ""
    if labels & set(map(str.lower, options.run_on_label)):
        return ""
    ways = [f"on {name}" for name in options.run_on_events]
    ways += [f"on a pull request with the label {label}" for label in options.run_on_label]
    return f"These tests run only {', or '.join(ways)}."


def _artifact_pattern(artifacts: tuple[str, ...]) -> str:
    """One pattern for download-artifact, which takes no list."""
    return f"{{{','.join(artifacts)}}}" if len(artifacts) > 1 else "".join(artifacts)


def plan_tests(options: PlanOptions) -> Outputs:
    if not re.fullmatch(r"\w[\w .-]*", options.run_name):
        raise BadInputError(
            f"{options.run_name!r} cannot be part of an artifact's name.",
            fix="Use letters, digits, spaces, dots and dashes.",
        )
    rows = [
        {"shard": shard.name, "number": number, "runner": list(shard.runner or options.runner)}
        for number, shard in enumerate(shards.declared(options.shards), 1)
    ]
    if reason := _closed_gate(options):
        report.notice(reason)
        rows = []
    return {
        "matrix": {"include": rows},
        "count": len(rows),
        "needs-durations": options.shards.test_shard_count > 1
        and not options.shards.test_durations,
        "artifact-pattern": _artifact_pattern(options.artifacts),
    }


def _of_newest_attempts(paths: set[Path]) -> set[Path]:
    """The results of each shard's last attempt.

    A shard that ran again has its results in a folder with `.attempt-N` after the name.
    """
    attempts: dict[Path, list[tuple[int, Path]]] = defaultdict(list)
    for path in paths:
        again = re.fullmatch(r"(.+)\.attempt-([0-9]{1,9})", path.parent.name)
        shard, attempt = (path.parent.with_name(again[1]), again[2]) if again else (path.parent, 1)
        attempts[shard].append((int(attempt), path))
    return {max(each)[1] for each in attempts.values()}


def _is_kept_file(path: Path, found: set[Path]) -> bool:
    """Whether the tests wrote it, and it lies among the kept files of other results."""
    holders = (each for each in path.parents if each / results.FILE_NAME in found)
    return any(KEPT_FOLDER in path.relative_to(each).parts for each in holders)


def report_tests(options: ReportOptions) -> Outputs:
    own = options.output_dir and (options.output_dir / results.FILE_NAME).resolve()
    paths = {
        path.resolve() for folder in options.results for path in folder.rglob(results.FILE_NAME)
    }
    paths.discard(own)
    paths -= {path for path in paths if _is_kept_file(path, paths)}
    if not paths:
        raise NoMatchError(
            f"There is no {results.FILE_NAME} in {', '.join(map(str, options.results))}.",
            fix="Name what test-wheel wrote to test-results-dir. If that failed, see its log.",
        )
    paths = _of_newest_attempts(paths)
    merged = results.Results()
    for path in sorted(paths):
        merged.add(results.read(path))
    if len(paths) >= options.expected:
        coverage_report.judge(merged)
    summary.show(merged)
    if options.output_dir:
        summary.store(merged, options.output_dir)
    summary.raise_for_failures(merged, options.output_dir)
    if len(paths) < options.expected:
        raise UserCommandError(
            f"Only {len(paths)} of {options.expected} shards left results.",
            fix="See the logs of the others.",
        )
    return summary.outputs(merged, options.output_dir)
