"""What a plan leaves out, and what a release may not leave out."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from torchship.core import report
from torchship.core.errors import NoMatchError
from torchship.model.cell import Platform, Python, Variant
from torchship.model.occasion import Occasion
from torchship.model.row import Row


@dataclass(frozen=True)
class Dropped:
    """Cells that a plan leaves out, and why.

    `variant` is set where the cell was wanted and cannot be built.

    `lacking` is the Python that cannot be had, or the variant whose toolkit cannot.
    `platform` is set where no rule of the user's is the cause.
    """

    name: str
    reason: str
    variant: Variant | None = None
    lacking: Python | Variant | None = None
    platform: Platform | None = None


def check_release(
    when: Occasion,
    named: Collection[Python | Variant | Platform],
    rows: Sequence[Row],
    dropped: Sequence[Dropped],
    torches: Mapping[str, Sequence[Dropped]],
    *,
    adding: bool = False,
) -> None:
    """Refuse a release that lacks something the user named.

    A version is published once, so it must not go out without what the user named.

    `torches` has the named versions of torch that gave no cell, each with the reasons.
    A run that is `adding` to a release may leave the rest to a later one.
    """
    if not (when.publish and when.event and when.event.tag):
        return
    cells = [cell for row in rows for cell in (row.cell, *row.test_cells)]
    served = {each for cell in cells for each in (cell.variant, cell.platform)}
    lost = [each for each in dict.fromkeys(dropped) if each.variant]
    causes: dict[Dropped, object] = {
        each: f"torch {version}" for version, reasons in torches.items() for each in reasons
    }
    causes |= {
        each: each.lacking if each.lacking in named else each.variant
        for each in lost
        if each.lacking in named or (each.variant in named and each.variant not in served)
    }
    causes |= {e: e.platform for e in dropped if e.platform in named and e.platform not in served}
    if causes and not adding:
        missing = (f"Python {c}" if isinstance(c, Python) else str(c) for c in causes.values())
        raise NoMatchError(
            f"This release names {', '.join(dict.fromkeys(missing))}, which cannot be built.",
            details=[f"{each.name}: {each.reason}" for each in causes][:20],
            fix="Mend the cause above. To release without it, stop naming it or add an exclude "
            "rule.",
        )
    if partly := dict.fromkeys(e.name for e in (*causes, *(e for e in lost if e.variant in named))):
        report.warning(f"This release goes out without {', '.join(partly)}; see the dropped cells.")
