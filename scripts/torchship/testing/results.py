"""What a test run found, and its stored form."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeVar, get_args

from torchship.core import report, stored
from torchship.core.redaction import redact

Outcome = Literal["passed", "failed", "flaky", "skipped"]
Kind = Literal["load", "import", "test"]
# For each file, whether each of its lines ran.
Coverage = dict[str, dict[int, bool]]
# For each file, whether each of its branches was taken. '3:5' leads from line 3 to line 5.
Branches = dict[str, dict[str, bool]]
_Place = TypeVar("_Place")

FILE_NAME = "results.json"
SIZE_LIMIT = 256 * 1024 * 1024


@dataclass(frozen=True)
class Case:
    """One test, library, import or command. `file` is given from the project's folder."""

    name: str
    outcome: Outcome
    message: str = ""
    seconds: float = 0.0
    file: str = ""
    line: int = 0
    suite: str = ""
    kind: Kind = "test"

    @property
    def reason(self) -> str:
        return redact(self.message.strip().partition("\n")[0])[:300]


@dataclass
class Results:
    """All that a test run found.

    `durations` holds seconds by test file. `notes` say what could not be checked.

    `lowered` are the requirements that were at their lowest, such as 'numpy 1.24.0'.
    `coverage_required` is the project's threshold in percent, at `coverage_precision` decimals.
    """

    FORMAT: ClassVar[int] = 1

    cases: list[Case] = field(default_factory=list)
    durations: dict[str, float] = field(default_factory=dict)
    coverage: Coverage = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    torch_versions: list[str] = field(default_factory=list)
    lowered: list[str] = field(default_factory=list)
    branches: Branches = field(default_factory=dict)
    coverage_required: float = 0
    coverage_precision: int = 0

    def having(self, outcome: Outcome) -> list[Case]:
        return [case for case in self.cases if case.outcome == outcome]

    @property
    def counts(self) -> dict[str, int]:
        return count(self.cases)

    @property
    def passed_by_kind(self) -> dict[str, int]:
        found = Counter(case.kind for case in self.having("passed"))
        return {kind: found[kind] for kind in get_args(Kind)}

    @property
    def headline(self) -> str:
        """The counts, in one line.

        Loads and imports are no tests, so they are named only where they went wrong.
        """
        tests = count(case for case in self.cases if case.kind == "test")
        parts = [f"{number} {outcome}" for outcome, number in tests.items() if number]
        others = Counter(case.kind for case in self.having("failed") if case.kind != "test")
        failed = (f"{report.counted(number, kind)} failed" for kind, number in others.items())
        return ", ".join([*(parts or ["no tests ran"]), *failed])

    def masked(self) -> Results:
        """Fit to be stored: with no secret in what the tests said."""
        cases = [
            replace(c, name=redact(c.name), message=redact(report.plain(c.message)))
            for c in self.cases
        ]
        return replace(self, cases=cases, notes=list(map(redact, self.notes)))

    def only_coverage(self) -> Results:
        return Results(
            coverage=self.coverage,
            branches=self.branches,
            coverage_required=self.coverage_required,
            coverage_precision=self.coverage_precision,
        )

    def add(self, other: Results) -> None:
        self.cases += other.cases
        for file, seconds in other.durations.items():
            self.durations[file] = max(seconds, self.durations.get(file, 0))
        _unite(self.coverage, other.coverage)
        _unite(self.branches, other.branches)
        self.coverage_required = max(self.coverage_required, other.coverage_required)
        self.coverage_precision = max(self.coverage_precision, other.coverage_precision)
        self.notes = list(dict.fromkeys([*self.notes, *other.notes]))
        self.torch_versions = list(dict.fromkeys([*self.torch_versions, *other.torch_versions]))
        self.lowered = list(dict.fromkeys([*self.lowered, *other.lowered]))


def _unite(known: dict[str, dict[_Place, bool]], more: dict[str, dict[_Place, bool]]) -> None:
    for file, places in more.items():
        own = known.setdefault(file, {})
        own.update({place: ran or own.get(place, False) for place, ran in places.items()})


def count(cases: Iterable[Case]) -> dict[str, int]:
    found = Counter(case.outcome for case in cases)
    return {outcome: found[outcome] for outcome in get_args(Outcome)}


def read(path: Path) -> Results:
    fix = "Pass on what the same version of test-wheel wrote, unchanged."
    refusal = f"These are not test results of format {Results.FORMAT}."
    return stored.read(Results, path, refusal, fix, limit=SIZE_LIMIT)


def events(path: Path) -> Iterator[dict[str, Any]]:
    """The JSON lines that a guest wrote. It may have been ended in the middle of the last."""
    if path.exists():
        with path.open("rb") as file:
            yield from (json.loads(line) for line in file if line.endswith((b"}\n", b"}\r\n")))
