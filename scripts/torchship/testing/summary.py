"""Shows test results in the log, the job summary and annotations, and stores them."""

from __future__ import annotations

import textwrap
from collections import Counter, defaultdict
from pathlib import Path

from torchship.core import files, github, report, stored
from torchship.core.errors import UserCommandError
from torchship.core.options import Outputs
from torchship.core.redaction import redact
from torchship.testing import coverage_report, junit, missing, results, shards
from torchship.testing.results import Case, Results

ROW_LIMIT = 50
# GitHub shows ten errors of a step, and the closing one needs a place too.
ANNOTATION_LIMIT = 9
_MOST_NAMED = 10
# A message of this length has been cut, perhaps within its first and last lines.
_CUT_LENGTH = 4000


def _title(case: Case) -> str:
    return f"{case.name} ({case.suite})" if case.suite else case.name


def _table(
    title: str, columns: list[str], rows: list[list[object]], *, in_log: bool = True
) -> None:
    if len(rows) > ROW_LIMIT:
        rows = [
            *rows[:ROW_LIMIT],
            [f"and {len(rows) - ROW_LIMIT} more", *[""] * (len(columns) - 1)],
        ]
    if rows:
        (report.table if in_log else report.summary_table)(title, columns, rows)


def show(found: Results) -> None:
    groups: dict[tuple[str, str], list[Case]] = defaultdict(list)
    for case in found.cases:
        groups[case.suite, case.kind].append(case)
    suites: list[list[object]] = []
    for (suite, kind), cases in groups.items():
        seconds = f"{sum(case.seconds for case in cases):.1f} s"
        suites.append([suite or "all", f"{kind}s", *results.count(cases).values(), seconds])
    columns = ["Suite", "Kind", *map(str.title, found.counts), "Time"]
    _table(f"Tests: {found.headline}", columns, suites)
    if not any(case.kind == "test" for case in found.cases) and not found.having("failed"):
        report.remark("Only loads and imports ran. Set test-command to run the library's tests.")
    _table(
        "Failed tests",
        ["Test", "Reason"],
        [[_title(case), case.reason] for case in found.having("failed")],
        in_log=False,
    )
    _table(
        "Flaky tests, which passed on a rerun",
        ["Test", "First failure"],
        [[_title(case), case.reason] for case in found.having("flaky")],
    )
    reasons = Counter(case.reason for case in found.having("skipped"))
    _table("Not run", ["Reason", "Tests"], [list(item) for item in reasons.most_common()])
    coverage_report.show(found)
    if found.lowered:
        report.show(f"Lowest versions: {', '.join(found.lowered)}")
        report.summary("Lowest versions", ", ".join(found.lowered))
    for note in found.notes:
        report.explain(note)
        report.summary("Note", note)


def annotate(found: Results, project: Path) -> None:
    for cases, say, verb in (
        (found.having("failed") if github.active() else [], report.error, "failed"),
        (found.having("flaky"), report.warning, "is flaky"),
    ):
        for case in cases[:ANNOTATION_LIMIT]:
            text = redact(case.message) if case.outcome == "failed" else case.reason
            file = project / case.file if case.file else None
            say(f"{_title(case)} {verb}: {text}"[:3500], file=file, line=case.line or None)


def store(found: Results, folder: Path) -> None:
    found = found.masked()
    stored.write(folder / results.FILE_NAME, found)
    files.write_text(folder / "junit.xml", junit.render(found.cases))
    if found.durations:
        shards.write_durations(folder / "durations.json", found.durations)
    if found.coverage:
        coverage_report.write(found, folder)


def outputs(found: Results, folder: Path | None) -> Outputs:
    return {
        **found.counts,
        **{f"passed-{kind}s": number for kind, number in found.passed_by_kind.items()},
        "coverage": coverage_report.total(found),
        "torch-version": ", ".join(found.torch_versions),
        "results-dir": folder.absolute() if folder else None,
    }


def _show_what_was_held_back(case: Case) -> None:
    """Print a failure in full, unless the log has it or its reason is all of it."""
    rest = case.message.strip().removeprefix(case.reason)
    allowed = 2 if len(case.message) >= _CUT_LENGTH else 0
    if len(report.not_logged(rest)) > allowed:
        report.info(f"\n{_title(case)}:\n{textwrap.indent(case.message.strip(), '  ')}")


def raise_for_failures(found: Results, folder: Path | None) -> None:
    if not (failed := found.having("failed")):
        return
    for case in failed[:ROW_LIMIT]:
        _show_what_was_held_back(case)
    details = [f"{_title(case)}: {case.message}" for case in failed[:3]]
    details += [f"{_title(case)}: {case.reason}" for case in failed[3:ROW_LIMIT]]
    kind = "import" if any(case.kind == "import" for case in failed) else "test"
    modules = (name for c in failed if c.kind == kind for name in missing.named_in(c.message))
    imported = (case.name.removeprefix("import ") for case in found.cases if case.kind == "import")
    fix = missing.fix(modules, {name.partition(".")[0] for name in imported}, kind)
    fix = fix or missing.fix_of_helper(case.message for case in failed)
    error = UserCommandError(f"The tests failed: {found.headline}.", details=details, fix=fix)
    named = [f"{_title(case)}: {case.reason}" for case in failed]
    if len(named) > _MOST_NAMED:
        named[_MOST_NAMED:] = [f"and {len(named) - _MOST_NAMED} more"]
    error.brief = tuple(named)
    error.outputs = outputs(found, folder)
    raise error
