"""The outcomes of one wheel's tests, on each of its cells."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from torchship.core import interruption, report
from torchship.core.errors import TorchshipError
from torchship.matrix.outcomes import Outcome, Point
from torchship.model.row import Check, Row
from torchship.testing.results import Results


@dataclass
class Tested:
    """What a wheel's tests have shown so far.

    `failure` is the first test that failed and that the wheel had to pass. `allowed` names the
    cells that failed and may, and `failed` has all that failed.
    """

    outcomes: list[Outcome] = field(default_factory=list)
    results: Results = field(default_factory=Results)
    seconds: float = 0
    allowed: list[str] = field(default_factory=list)
    failed: list[Check] = field(default_factory=list)
    failure: tuple[Check, Exception] | None = None
    is_cut_short: bool = False

    @contextmanager
    def recording(self, row: Row, check: Check) -> Iterator[Results]:
        """Note one cell's test, whose results the block fills in. A failure stops no other."""
        cell, found, passed = check.cell, Results(), False
        try:
            with report.stage(f"Test on Python {cell.python}, torch {cell.torch.version}") as stage:
                yield found
            passed = True
        except TorchshipError as error:
            interruption.check()
            self._failed(row, check, error)
        except Exception as error:
            # A full disk, or a fault of torchship's, would meet the other tests too.
            self.failure, self.is_cut_short = self.failure or (check, error), True
        self.failed += [] if passed else [check]
        self.outcomes.append(
            Outcome(
                Point.of(cell),
                "broke" if found.having("failed") else "passed" if passed else "failed",
                check.may_fail,
                lowered=tuple(found.lowered),
            )
        )
        self.results.add(found.only_coverage())
        self.seconds += stage.seconds

    def _failed(self, row: Row, check: Check, error: TorchshipError) -> None:
        if check.may_fail and not row.may_fail:
            self.allowed.append(check.cell.name)
            report.warning(f"{check.cell.name} failed, which is allowed: {report.abridged(error)}")
        elif self.failure:
            report.warning(f"{check.cell.name} failed too: {report.abridged(error)}")
        else:
            self.failure = (check, error)
