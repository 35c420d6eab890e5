"""Keeps files that the tests wrote, beside their results."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path

from torchship.builder.source import matching
from torchship.core import redaction, report
from torchship.core.errors import BadInputError

_CHUNK = 8 << 20


def check(glob: str) -> None:
    if Path(glob).is_absolute() or ".." in Path(glob).parts or not Path(glob).parts:
        raise BadInputError(
            f"test-keep-files names {glob!r}, which is not inside the tests' folder.",
            fix="Write a glob such as coverage.xml or reports/*.",
        )


def _holds_secret(path: Path) -> bool:
    with path.open(encoding="utf-8", errors="replace") as file:
        earlier = ""
        while chunk := file.read(_CHUNK):
            if redaction.holds_secret(earlier + chunk):
                return True
            earlier = chunk[-(1 << 16) :]
    return False


def keep(start: Path, globs: Sequence[str], results: Path | None) -> None:
    """Copy what `globs` name in the folder `start` to the subfolder `files` of `results`."""
    if not results:
        if globs:
            report.info("Set test-results-dir to get the files of test-keep-files.")
        return
    for glob in globs:
        if not any(start.glob(glob)):
            report.warning(f"The tests wrote no {glob}, which test-keep-files names.")
            continue
        for path in filter(Path.is_file, matching(start, glob)):
            name = path.relative_to(start)
            if _holds_secret(path):
                report.warning(f"{name} is not kept, since it holds a secret.")
            else:
                (results / "files" / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, results / "files" / name)
