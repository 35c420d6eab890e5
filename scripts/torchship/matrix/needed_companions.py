"""The companions of torch that a cell's tests will install, as far as the project's files say."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from torchship.core import changes
from torchship.core.errors import TorchshipError
from torchship.environment.requirement_files import Entry, RequirementsReader
from torchship.matrix.commands import MatrixOptions
from torchship.matrix.overrides import Overrides
from torchship.model import requirements
from torchship.model.cell import Cell
from torchship.project.facts import Project
from torchship.testing import groups
from torchship.testing.commands import TestOptions


class NeededCompanions:
    def __init__(self, options: MatrixOptions, project: Project) -> None:
        self._tests, self._overrides, self._project = options.tests, Overrides(options), project
        self._name = canonicalize_name(project.name)
        self._read: dict[object, list[Entry]] = {}

    def _entries(self, tests: TestOptions) -> list[Entry]:
        key = (tests.test_requirements, tests.test_requirements_files, tests.test_groups)
        if key not in self._read:
            reader = RequirementsReader(self._project.directory, os.environ)
            # A script may yet write a file, and the test reports what is wrong with one.
            with suppress(TorchshipError, OSError):
                lines = groups.resolve(self._project.directory, tests.test_groups, "test-groups")
                lines["test-requirements"] = tests.test_requirements
                reader.read_lines((line for each in lines.values() for line in each), "the tests")
                for path in tests.test_requirements_files:
                    reader.read_file(path)
            self._read[key] = reader.listed.entries
        return self._read[key]

    def _is_own(self, entry: Entry) -> bool:
        if entry.path:
            return entry.path.resolve() == self._project.directory.resolve()
        return bool(entry.name) and entry.name == self._name

    def _of_project(self, extras: list[str], markers: dict[str, str]) -> Iterator[Requirement]:
        """The project's requirements with these extras, and with those that they name in turn."""
        yield from self._project.requirements
        seen = set()
        while extras:
            if (extra := canonicalize_name(extras.pop())) not in seen:
                seen.add(extra)
                for each in self._project.requirements_of(extra):
                    if requirements.holds(each, markers, extra):
                        extras += each.extras if canonicalize_name(each.name) == self._name else ()
                        yield each

    def of(self, cell: Cell) -> list[str]:
        """Their names. One that comes from an address of the user's is left out."""
        changed = self._overrides.settings(cell).tests
        tests = changes.applied(self._tests, changed, self._project.directory)
        markers = cell.platform.markers(cell.python)
        entries = [e for e in self._entries(tests) if requirements.marker_holds(e.marker, markers)]
        extras = [*tests.test_extras, *(x for e in entries if self._is_own(e) for x in e.extras)]
        listed = [(e.name, e.url) for e in entries if e.url or not e.constraint]
        listed += [
            (canonicalize_name(e.name), e.url or "") for e in self._of_project(extras, markers)
        ]
        names = {name for name, _ in listed} - {name for name, url in listed if url} - {self._name}
        return [name for name in requirements.COMPANIONS if name in names]
