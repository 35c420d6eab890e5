"""What a test run found, and its stored form."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

from torchship.core import documents, files
from torchship.core.errors import BadInputError

Outcome = Literal["passed", "failed", "flaky", "skipped"]
# For each file, whether each of its lines ran.
Coverage = dict[str, dict[int, bool]]

FORMAT = 1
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

    @property
    def reason(self) -> str:
        return self.message.strip().partition("\n")[0][:300]


@dataclass
class Results:
    """`durations` holds seconds by test file. `notes` say what could not be checked."""

    cases: list[Case] = field(default_factory=list)
    durations: dict[str, float] = field(default_factory=dict)
    coverage: Coverage = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    torch_versions: list[str] = field(default_factory=list)

    def having(self, outcome: Outcome) -> list[Case]:
        return [case for case in self.cases if case.outcome == outcome]

    @property
    def counts(self) -> dict[str, int]:
        return count(self.cases)

    @property
    def headline(self) -> str:
        return ", ".join(f"{n} {outcome}" for outcome, n in self.counts.items() if n) or "no tests"

    def add(self, other: Results) -> None:
        self.cases += other.cases
        for file, seconds in other.durations.items():
            self.durations[file] = max(seconds, self.durations.get(file, 0))
        for file, lines in other.coverage.items():
            known = self.coverage.setdefault(file, {})
            known.update({line: ran or known.get(line, False) for line, ran in lines.items()})
        self.notes = list(dict.fromkeys([*self.notes, *other.notes]))
        self.torch_versions = list(dict.fromkeys([*self.torch_versions, *other.torch_versions]))

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)})


def count(cases: Iterable[Case]) -> dict[str, int]:
    found = Counter(case.outcome for case in cases)
    return {outcome: found[outcome] for outcome in get_args(Outcome)}


def _case(fields: dict[str, Any]) -> Case:
    if fields["outcome"] not in get_args(Outcome):
        raise ValueError(fields["outcome"])
    texts = {name: str(fields[name]) for name in ("name", "message", "file", "suite")}
    return Case(
        **texts,
        outcome=fields["outcome"],
        seconds=float(fields["seconds"]),
        line=int(fields["line"]),
    )


def read(path: Path) -> Results:
    data = documents.parse_json(files.read_text(path, limit=SIZE_LIMIT), path)
    try:
        if data["format"] != FORMAT:
            raise ValueError(data["format"])
        return Results(
            [_case(fields) for fields in data["cases"]],
            {file: float(seconds) for file, seconds in data["durations"].items()},
            {
                file: {int(line): bool(ran) for line, ran in lines.items()}
                for file, lines in data["coverage"].items()
            },
            list(map(str, data["notes"])),
            list(map(str, data["torch_versions"])),
        )
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise BadInputError(
            f"These are not test results of format {FORMAT}.",
            fix="Pass on what the same version of test-wheel wrote, unchanged.",
            file=path,
        ) from error


def events(path: Path) -> Iterator[dict[str, Any]]:
    """The JSON lines that a guest wrote. It may have been ended in the middle of the last."""
    if path.exists():
        with path.open("rb") as file:
            yield from (json.loads(line) for line in file if line.endswith(b"}\n"))
