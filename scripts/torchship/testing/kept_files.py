"""Keeps files that the tests wrote, beside their results."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from torchship.builder.source import matching
from torchship.core import redaction, report
from torchship.core.errors import BadInputError
from torchship.testing.commands import KEPT_FOLDER


def check(glob: str) -> None:
    if Path(glob).is_absolute() or ".." in Path(glob).parts or not Path(glob).parts:
        raise BadInputError(
            f"test-keep-files names {glob!r}, which is not inside the tests' folder.",
            fix="Write a glob such as coverage.xml or reports/*.",
        )


@dataclass
class Keeper:
    """Copies what `globs` name in the folder `start` to the subfolder `files` of `results`."""

    start: Path
    globs: Sequence[str]
    results: Path | None
    _seen: set[tuple[Path, int, int]] = field(default_factory=set)

    def keep(self, shard: str = "") -> None:
        """Copy what was written since the last call, into the shard's own folder."""
        if not self.results:
            return
        folder = self.results / KEPT_FOLDER / shard.replace("/", "-of-")
        written = [glob for glob in self.globs if any(self.start.glob(glob))]
        for path in (each for glob in written for each in matching(self.start, glob)):
            if not path.is_file():
                continue
            name, status = path.relative_to(self.start), path.stat()
            if (state := (name, status.st_size, status.st_mtime_ns)) in self._seen:
                continue
            self._seen.add(state)
            if redaction.file_holds_secret(path):
                report.warning(f"{name} is not kept, since it holds a secret.")
            else:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, folder / name)

    def finish(self) -> None:
        """Keep what no shard wrote, and say what is missing."""
        self.keep()
        if self.globs and not self.results:
            report.info("Set test-results-dir to get the files of test-keep-files.")
        for glob in self.globs if self.results else ():
            if not any(self.start.glob(glob)):
                report.warning(f"The tests wrote no {glob}, which test-keep-files names.")
