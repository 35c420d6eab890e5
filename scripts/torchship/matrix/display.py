"""Shows a plan."""

from __future__ import annotations

from torchship.core import report
from torchship.matrix.plan import Plan
from torchship.model.cell import Cell
from torchship.model.row import Row

_ANY_PYTHON = {"pure", "abi3", "any-python"}


def _torch(cell: Cell) -> str:
    return f"{cell.torch.version} ({cell.torch.source})"


def _show_wheels(planned: Plan) -> None:
    when = planned.occasion
    unsure = (r for r in planned.rows if planned.may_be_pure and not _ANY_PYTHON & {*r.claim})
    remarked = next(unsure, None)

    def wheel(row: Row) -> str:
        if row.merged:
            return f"a part of {row.wheel_name}"
        if row.cuda_minors:
            return f"{row.wheel_name} (for {', '.join(map(str, row.cuda_minors))})"
        return row.wheel_name + " (py3-none-any if it is pure)" * (row is remarked)

    def published(row: Row) -> str:
        if row.may_fail:
            return "no, it may fail"
        return f"to {when.channel}" if row.publish and when.publish else "no"

    report.table(
        f"{planned.name} {planned.version}".strip() + f": {when.kind} build",
        ("Cell", "Torch", "Published", "Wheel"),
        [(row.name, _torch(row.cell), published(row), wheel(row)) for row in planned.rows],
    )


def _show_tests(rows: tuple[Row, ...]) -> None:
    """Name the cells that test, unless each wheel is tested on just the cell that builds it."""
    if all(row.test_cells in ((), (row.cell,)) for row in rows):
        return
    columns = ("Cell", "Torch", "May fail", "Tests the wheel of")[: 3 + (len(rows) > 1)]
    tests = [
        (each.cell.name, _torch(each.cell), "yes" if each.may_fail else "no", row.name)
        for row in rows
        for each in row.checks
    ]
    report.table("Tested on", columns, [each[: len(columns)] for each in tests])


def show(planned: Plan, *, compile_jobs: object, test_jobs: object) -> None:
    """Print the wheels, their tests and the dropped cells, and add them to the job summary."""
    _show_wheels(planned)
    _show_tests(planned.rows)
    if planned.dropped:
        dropped = [(each.name, each.reason) for each in planned.dropped]
        report.table("Dropped", ("Cell", "Reason"), dropped)
    cells = report.counted(sum(len(row.checks) for row in planned.rows), "cell")
    merged = {row.merged for row in planned.rows if row.merged}
    jobs = {"compile": compile_jobs, "build": len(planned.rows), "merge": len(merged)}
    jobs["test"] = test_jobs
    count = len({row.wheel_artifact for row in planned.rows})
    listed = ", ".join(f"{number} to {work}" for work, number in jobs.items() if number)
    total = f"{report.counted(count, 'wheel')}, tested on {cells}."
    total += f" As a workflow's jobs: {listed}." if listed else ""
    report.explain(f"\n{total}")
    report.summary("In all", total)
