"""Coverage as a total, a table and a file, and against the project's threshold."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from torchship.core import files, report
from torchship.core.options import Outputs
from torchship.testing.results import Case, Results

FIX = "Test more of the code, or lower fail_under in the project's settings of coverage.py."
_ROW_LIMIT = 50


def _counted(found: Results, file: str) -> list[bool]:
    """Its lines and its branches, which weigh the same."""
    return [*found.coverage[file].values(), *found.branches.get(file, {}).values()]


def _percent(ran: Sequence[bool]) -> float:
    return 100 * sum(ran) / len(ran) if ran else 100.0


def _exact_total(found: Results) -> float:
    return _percent([ran for file in found.coverage for ran in _counted(found, file)])


def total(found: Results) -> float | None:
    return round(_exact_total(found), 1) if found.coverage else None


def shortfall(found: Results) -> str:
    """A sentence if it is under the threshold, by the rounding of coverage.py, and else ''."""
    exact, required = _exact_total(found), found.coverage_required
    if round(exact, found.coverage_precision) >= required and not exact < required == 100:
        return ""
    return f"Coverage is {exact:.2f}%, and the project requires {required:g}%."


def judge(found: Results) -> None:
    """Fail the results of a whole suite if they are under the threshold."""
    if not found.having("failed") and (sentence := shortfall(found)):
        found.cases.append(Case("coverage", "failed", f"{sentence}\n{FIX}"))


def show(found: Results) -> None:
    counted = {file: ran for file in sorted(found.coverage) if (ran := _counted(found, file))}
    worst_first = sorted(counted.items(), key=lambda item: -item[1].count(False))
    rows = [[f, len(ran), ran.count(False), f"{_percent(ran):.1f}%"] for f, ran in worst_first]
    if len(rows) > _ROW_LIMIT:
        rows[_ROW_LIMIT:] = [[f"and {len(rows) - _ROW_LIMIT} more", "", "", ""]]
    if rows:
        columns = ["File", "Lines and branches" if found.branches else "Lines", "Missed", "Covered"]
        report.table(f"Coverage: {total(found)}%", columns, rows)


def write(found: Results, folder: Path) -> Path:
    records = []
    for file, lines in sorted(found.coverage.items()):
        records += [f"SF:{file}", *(f"DA:{line},{int(lines[line])}" for line in sorted(lines))]
        records += [f"LF:{len(lines)}", f"LH:{sum(lines.values())}"]
        if branches := found.branches.get(file):
            for number, (way, taken) in enumerate(sorted(branches.items())):
                records.append(f"BRDA:{way.partition(':')[0]},0,{number},{int(taken)}")
            records += [f"BRF:{len(branches)}", f"BRH:{sum(branches.values())}"]
        records.append("end_of_record")
    files.write_text(path := folder / "coverage.lcov", "".join(f"{each}\n" for each in records))
    return path.absolute()


def of_matrix(found: Results, folder: Path | None, *, shown: bool = True) -> Outputs:
    """The coverage of all cells, which is written as one file if there is a folder."""
    if shown:
        show(found)
    return {
        "coverage": total(found),
        "coverage-file": write(found, folder) if found.coverage and folder else None,
    }
