"""Measures coverage over every process that the tests start, by the project's own settings."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from torchship.core import files, process, report
from torchship.testing.guest.torchship_coverage import FOLDER_VARIABLE
from torchship.testing.results import Results
from torchship.testing.workspace import GUEST, Workspace


def _read(answer: Path, workspace: Workspace) -> Results:
    found, site = json.loads(answer.read_bytes()), workspace.environment.site_packages.resolve()

    def named(file: str) -> str:
        """coverage.py gives the project's files from its folder, and others by their whole path."""
        return (
            files.relative(file, site) if Path(file).is_relative_to(site) else Path(file).as_posix()
        )

    return Results(
        coverage={
            named(file): {int(line): ran for line, ran in lines.items()}
            for file, lines in found["lines"].items()
        },
        branches={named(file): taken for file, taken in found["branches"].items() if taken},
        coverage_required=found["required"],
        coverage_precision=found["precision"],
    )


@contextmanager
def measured(workspace: Workspace, results: Results) -> Iterator[None]:
    """Add the coverage of the block's commands to `results`. The workspace must be guarded."""
    folder = workspace.new_folder()
    workspace.variables[FOLDER_VARIABLE] = str(folder)
    yield
    del workspace.variables[FOLDER_VARIABLE]
    answer = folder / "answer.json"
    finished = process.capture(
        [workspace.environment.python, GUEST / "torchship_coverage.py", folder, answer],
        cwd=workspace.cwd,
        env=workspace.variables,
    )
    if finished.ok:
        results.add(_read(answer, workspace))
    else:
        report.warning(f"No coverage was measured. {' '.join(finished.tail[-1:])}")
