"""What the cells of one run of `wheels` add up to."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from torchship.core import report
from torchship.core.errors import TorchshipError, UserCommandError
from torchship.core.options import Outputs
from torchship.matrix import outcomes
from torchship.matrix.outcomes import Outcome, Point
from torchship.pipeline.cell import Progress
from torchship.testing import coverage_report
from torchship.testing.results import Results


def _outcomes(cell: Progress) -> list[Outcome]:
    if cell.tested.outcomes:
        return cell.tested.outcomes
    point, may_fail = Point.of(cell.row.cell), cell.row.may_fail
    if not cell.error:
        return [Outcome(point, "built", may_fail)]
    own = isinstance(cell.error, UserCommandError)
    return [Outcome(point, "broke" if own else "failed", may_fail)]


def show(cells: Sequence[Progress], results_dir: Path | None) -> Outputs:
    """The table of torch by Python, what it says of the lower bounds, and the joint coverage."""
    found = [each for cell in cells for each in _outcomes(cell)]
    outcomes.show(found, cells[0].row.torch_requirement)
    merged = Results()
    for cell in cells:
        merged.add(cell.tested.results)
    if merged.coverage and not results_dir:
        report.info("Set test-results-dir to get the coverage as a file.")
    # A single test has shown its coverage already.
    shown = sum(len(cell.tested.outcomes) for cell in cells) > 1
    return {
        "failed": sum(each.state == "broke" for each in found),
        **coverage_report.of_matrix(merged, results_dir, shown=shown),
    }


def error_of(failed: Sequence[Progress], count: int) -> TorchshipError | None:
    """One error for the `failed` among `count` cells, with the exit code of the first."""
    first = failed[0].error if failed else None
    if not first or count == 1:
        return first
    fixes = {each.error.fix for each in failed if each.error}
    error = TorchshipError(
        f"{len(failed)} of {count} cells failed.",
        details=[f"{each.row.name}: {each.error and each.error.message}" for each in failed],
        fix=(len(fixes) == 1 and first.fix) or "The cause of each is above.",
    )
    error.exit_code = first.exit_code
    return error
