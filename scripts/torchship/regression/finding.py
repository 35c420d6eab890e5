"""What a search found. It travels to the job that writes the issue as JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from torchship.core import report
from torchship.regression.search import Verdict

Status = Literal["passed", "found", "both-good", "both-bad", "reversed", "unfinished"]
_COMPARE = "https://github.com/pytorch/pytorch/compare"
_MOST_LISTED = 30


@dataclass(frozen=True, kw_only=True)
class Step:
    """One torch, tried. `failed` names the tests that failed, and `flaky` is a pass on a retry.

    `compiled` and `cached` count the project's files.
    """

    version: str
    verdict: Verdict
    reason: str = ""
    output: str = ""
    failed: tuple[str, ...] = ()
    flaky: bool = False
    compiled: int = 0
    cached: int = 0
    seconds: float = 0.0

    @property
    def remark(self) -> str:
        return "It passed on a retry." if self.flaky else self.reason


@dataclass(frozen=True, kw_only=True)
class Finding:
    """The result of a search.

    `good` and `bad` are the ends that were tried, and `output` is that of the failure to show.

    `commits` is an old commit and a new one. `headers` and `symbols` are None if they were not
    compared.
    """

    FORMAT: ClassVar[int] = 1

    status: Status
    cell: str
    bad: str
    good: str = ""
    last_good: str = ""
    first_bad: str = ""
    commits: tuple[str, ...] = ()
    headers: tuple[str, ...] | None = None
    symbols: tuple[str, ...] | None = None
    pins: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    output: str = ""
    steps: tuple[Step, ...] = ()

    @property
    def compare_url(self) -> str:
        return f"{_COMPARE}/{'...'.join(self.commits)}" if self.commits else ""

    def sections(self) -> Iterator[tuple[str, str]]:
        """Titles, each with its plain text. A terminal, a summary and an issue show the same."""
        texts = {
            "Torch's commits between them": "\n".join(["..".join(self.commits), self.compare_url]),
            "Symbols that the library uses and that changed": _listing(self.symbols),
            "Headers that the library includes and that changed": _listing(self.headers),
            "The failure": self.output,
            "Notes": "\n".join(self.notes),
            "To pin the last good torch": "\n".join(self.pins),
        }
        return ((title, text) for title, text in texts.items() if text.strip())


def shortened(text: str, limit: int) -> str:
    """The text without its middle, since a failure's cause is mostly at one of the ends."""
    return text if len(text) <= limit else f"{text[: limit // 2]}\n...\n{text[-limit // 2 :]}"


def _listing(lines: Sequence[str] | None) -> str:
    if lines is None:
        return ""
    more = [f"and {len(lines) - _MOST_LISTED:,} more"] * (len(lines) > _MOST_LISTED)
    return "\n".join([*lines[:_MOST_LISTED], *more]) or "none"


def show_steps(steps: Sequence[Step]) -> None:
    rows = [
        (
            step.version,
            step.verdict,
            f"{step.compiled} of {files}" if (files := step.compiled + step.cached) else "-",
            f"{step.seconds:.0f} s",
            step.remark,
        )
        for step in steps
    ]
    columns = ("Torch", "Verdict", "Files compiled", "Time", "Remark")
    if any(step.compiled or step.cached for step in steps):
        report.table("Steps", columns, rows)
    else:
        report.table("Steps", columns[:2] + columns[3:], [row[:2] + row[3:] for row in rows])
