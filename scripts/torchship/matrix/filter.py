"""The filter-matrix command."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from torchship.core import github, report
from torchship.core.errors import BadInputError, NoMatchError
from torchship.core.options import Outputs
from torchship.matrix import document, instructions, rules
from torchship.matrix.commands import FilterOptions
from torchship.matrix.document import Matrix
from torchship.matrix.instructions import Edit, Instructions
from torchship.matrix.rules import Rule

Rows = list[dict[str, Any]]

COMBINATION_LIMIT = 10_000
_NAME_LIMIT = 200
_NAMING_FIELDS = ("name", "build_name")


def _selected(rows: Rows, told: Instructions) -> Rows:
    return [
        row
        for row in rows
        if (not told.include or rules.any_match(told.include, row))
        and not rules.any_match(told.exclude, row)
    ]


def _edit(rows: Rows, edits: Sequence[Edit]) -> None:
    for edit in edits:
        chosen = [row for row in rows if edit.rule is None or edit.rule.matches(row)]
        if edit.rule and rows and not chosen:
            report.warning(f"The rule {edit.rule.text!r} matches no row, so it sets nothing.")
        for row in chosen:
            edit.apply(row)


def _check_coverage(rows: Rows, required: Sequence[Rule]) -> None:
    missing = []
    for rule in required:
        combinations = list(itertools.islice(rule.combinations(), COMBINATION_LIMIT + 1))
        if len(combinations) > COMBINATION_LIMIT:
            raise BadInputError(
                f"The rule {rule.text[:200]!r} lists over {COMBINATION_LIMIT:,} combinations.",
                fix="Require fewer.",
            )
        # Rows that agree in the rule's fields count as one, which keeps this linear.
        distinct = {repr([row.get(term.key) for term in rule.terms]): row for row in rows}
        missing += rules.unmatched(combinations, list(distinct.values()))
    if missing:
        raise NoMatchError(
            f"{len(missing)} required row{' is' if len(missing) == 1 else 's are'} missing.",
            details=[rule.text for rule in missing[:20]],
            fix="Loosen the rules that drop them, or stop requiring what the matrix lacks.",
        )


def _preferred(rows: Rows, prefer: Sequence[Rule]) -> Rows:
    for rule in prefer:
        if found := next(filter(rule.matches, rows), None):
            return [found]
    if prefer and rows:
        report.warning(f"The preferred rule {prefer[0].text!r} matches no row; taking the nearest.")
        return [max(rows, key=prefer[0].closeness)]
    return rows[:1]


def name_rows(rows: Rows, field: str) -> None:
    """A row's own name, with the fields that set it apart from its namesakes."""
    groups: dict[str, Rows] = {}
    for row in rows:
        own = next((str(row[key]) for key in (field, *_NAMING_FIELDS) if row.get(key)), "")
        groups.setdefault(own, []).append(row)
    # GitHub compares artifact names without regard to case.
    taken: Counter[str] = Counter()
    for own, group in groups.items():
        keys = dict.fromkeys(key for row in group for key in row)
        telling = [key for key in keys if len({repr(row.get(key)) for row in group}) > 1]
        for row in group:
            parts = [own, *(rules.text_of(row.get(key)) for key in telling)]
            stem = re.sub(r"[^\w.+-]+", "_", "-".join(filter(None, parts)), flags=re.ASCII)
            name = stem = stem[:_NAME_LIMIT] or "row"
            while taken[name.lower()]:
                taken[stem.lower()] += 1
                name = f"{stem}-{taken[stem.lower()]}"
            taken[name.lower()] += 1
            row[field] = name


def _limited(options: FilterOptions, told: Instructions) -> bool:
    if options.limit_pr_builds is not None:
        return options.limit_pr_builds
    event = github.event() if told.prefer else None
    return bool(event and rules.wants_few_rows(event, options.full_matrix_label))


def _nothing_left(given: Rows, told: Instructions) -> NoMatchError:
    counts = [
        f"{kind} {rule.text} matches {sum(map(rule.matches, given))}"
        for kind, listed in (("include", told.include), ("exclude", told.exclude))
        for rule in listed
    ]
    return NoMatchError(
        f"No row is left of {len(given):,}, and GitHub fails a job whose matrix is empty.",
        details=counts,
        fix="Loosen the rules, or pass --allow-empty and guard the job with the count output.",
    )


def filter_matrix(options: FilterOptions) -> Outputs:
    matrix = document.read(options.matrix)
    total = len(matrix.rows)
    if options.script:
        from torchship.matrix.script import run_script

        matrix = run_script(options.script, matrix)
    told = instructions.read(options, {key for row in matrix.rows for key in row} or None)
    for rule in rules.unmatched([*told.include, *told.exclude], matrix.rows):
        report.warning(f"The rule {rule.text!r} matches no row.")
    rows = _selected(matrix.rows, told)
    if not (rows or options.allow_empty):
        raise _nothing_left(matrix.rows, told)
    _edit(rows, told.edits)
    _check_coverage(rows, told.require)
    if _limited(options, told):
        rows = _preferred(rows, told.prefer)
    # Too many rows are refused next, and naming them would only take long.
    if options.name_field and len(rows) <= document.ROW_LIMIT:
        name_rows(rows, options.name_field)
    outputs = document.outputs(Matrix(rows, matrix.rest), "Add rules that drop more rows.")
    report.info(f"Kept {len(rows):,} of {total:,} rows")
    return outputs
