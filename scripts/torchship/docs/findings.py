"""Turns the warnings of Sphinx and MkDocs into annotations on the project's files."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from torchship.core import files, github, report
from torchship.core.errors import placed
from torchship.docs import programs
from torchship.testing import missing

# GitHub shows no more than this for a step.
_ANNOTATED = 10
_LISTED = 200
_SPHINX = re.compile(r"(?:(?P<place>\S.*?):+ )??(?:WARNING|ERROR|CRITICAL|SEVERE): (?P<message>.+)")
_PLACE = re.compile(r"(?P<file>.*?)(?::(?P<owner>docstring of [^:]+))?(?::(?P<line>\d{1,9}))?")
_MKDOCS = re.compile(r"(?:WARNING|ERROR) +- +(?P<message>.+)")
_MKDOCS_FILE = re.compile(r"file '(?P<page>[^']+)'|griffe: (?P<file>[^:]+):(?P<line>\d{1,9}):")


@dataclass(frozen=True)
class DocsWarning:
    message: str
    file: str = ""
    line: int | None = None


def parse(text: str) -> DocsWarning | None:
    text = report.plain(text).strip()
    if found := _MKDOCS.fullmatch(text):
        place = _MKDOCS_FILE.search(found["message"])
        if not place:
            return DocsWarning(found["message"])
        line = int(place["line"]) if place["line"] else None
        return DocsWarning(found["message"], place["page"] or place["file"], line)
    if not (found := _SPHINX.fullmatch(text)):
        return None
    place = _PLACE.fullmatch(found["place"] or "")
    if not place or place["file"].startswith("<"):
        return DocsWarning(found["message"])
    if place["owner"]:
        # The line counts from the start of the docstring, not of the file.
        return DocsWarning(f"{place['owner']}: {found['message']}", place["file"])
    return DocsWarning(
        found["message"], place["file"], int(place["line"]) if place["line"] else None
    )


class DocsWarnings:
    """The warnings in a generator's log.

    `bases` are the folders that a relative path may start at.
    """

    def __init__(self, project: Path, site_packages: Path, bases: Sequence[Path]) -> None:
        self.project = project
        self.site_packages = site_packages
        self.bases = bases
        self.found: dict[DocsWarning, None] = {}
        self.missing_modules: list[str] = []
        self.missing_programs: list[str] = []

    def read_line(self, line: str) -> None:
        report.detail(line)
        self.missing_modules += missing.named_in(report.plain(line))
        self.missing_programs += programs.named_in(report.plain(line))
        if finding := parse(line):
            self.found[finding] = None

    def _source(self, file: str) -> Path | None:
        """The project's own file, also for a warning about its installed copy."""
        paths = [Path(os.path.normpath(base / file)) for base in self.bases]
        for path in list(paths):
            if path.is_relative_to(self.site_packages):
                inner = path.relative_to(self.site_packages)
                paths[:0] = [self.project / root / inner for root in ("", "src", "python")]
        own = (path for path in paths if not path.is_relative_to(self.site_packages))
        return next(filter(os.path.isfile, own), None)

    def show(self) -> None:
        lines = []
        for number, finding in enumerate(list(self.found)[:_LISTED]):
            file = self._source(finding.file) if finding.file else None
            name = files.relative(file, self.project) if file else finding.file
            lines.append(placed(finding.message, name, finding.line))
            if number >= _ANNOTATED and github.active():
                continue
            if file:
                report.warning(finding.message, file=file, line=finding.line)
            else:
                report.warning(lines[-1])
        if len(self.found) > _LISTED:
            lines.append(f"{len(self.found) - _LISTED} more warnings are in the verbose log.")
            report.info(lines[-1])
        if lines:
            report.summary("Docs warnings", "\n".join(lines), preformatted=True)
