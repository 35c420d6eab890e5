"""Shows a plan."""

from __future__ import annotations

from torchship.core import report
from torchship.matrix.plan import Plan
from torchship.model.row import Row


def show(planned: Plan) -> None:
    """Print the rows and the dropped cells, and add them to the job summary."""
    when = planned.occasion

    def wheel(row: Row) -> str:
        unknown = planned.may_be_pure and not {"pure", "abi3"} & set(row.claim)
        return f"{row.wheel_name} (py3-none-any if it is pure)" if unknown else row.wheel_name

    def published(row: Row) -> str:
        if row.may_fail:
            return "no, it may fail"
        return f"to {when.channel}" if row.publish and when.publish else "no"

    def tested(row: Row) -> str:
        optional = 0 if row.may_fail else sum(check.may_fail for check in row.checks)
        cells = report.counted(len(row.checks), "cell")
        return f"{cells}, of which {optional} may fail" if optional else cells

    report.table(
        f"{planned.name} {planned.version}".strip() + f": {when.kind} build",
        ("Cell", "Torch", "Wheel", "Tested on", "Published"),
        [
            (
                row.name,
                f"{row.cell.torch.version} ({row.cell.torch.source})",
                wheel(row),
                tested(row),
                published(row),
            )
            for row in planned.rows
        ],
    )
    if planned.dropped:
        dropped = [(each.name, each.reason) for each in planned.dropped]
        report.table("Dropped", ("Cell", "Reason"), dropped)
