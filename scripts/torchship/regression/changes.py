"""What changed in torch between the last good build and the first bad one."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from torchship import platforms
from torchship.core import report
from torchship.core.errors import NoMatchError, TorchshipError
from torchship.core.redaction import redact
from torchship.model.cell import Cell
from torchship.platforms.interfaces import BinaryFormat
from torchship.pytorch import locate
from torchship.pytorch.catalog import Catalog
from torchship.regression import includes
from torchship.regression.commands import BisectOptions
from torchship.regression.finding import Finding
from torchship.torch_source.repository import Repository
from torchship.wheel.scan import scan
from torchship.wheelfile.archive import Wheel

Found = TypeVar("Found")
_COMMIT = re.compile(r"\b[0-9a-f]{40}\b")
# A move to another minor can change every header that there is.
_MOST_KEPT = 1000


def described(gone: set[str], added: set[str], binaries: BinaryFormat) -> Iterator[str]:
    """What became of each symbol that is gone.

    A function whose parameters changed has a new symbol under its old name.
    """
    old = sorted(binaries.demangle(gone).values())
    stems = {re.findall(r"\w+", name.partition("(")[0])[-1] for name in old if name[0] != "("}
    alike = (symbol for symbol in added if any(stem in symbol for stem in stems))
    new = sorted(binaries.demangle(alike).values())
    for name in old:
        successors = [each for each in new if each.partition("(")[0] == name.partition("(")[0]]
        yield f"{name} is now {' or '.join(successors)}" if successors else f"{name} is gone"


class _Comparison:
    """Compares a good torch with a bad one.

    `notes` says what could not be compared. That never costs the result of the search.
    """

    def __init__(self, options: BisectOptions, good: Cell, bad: Cell) -> None:
        self._options, self._cells = options, (good, bad)
        self.notes: list[str] = []

    def attempt(self, what: str, compare: Callable[[], Found]) -> Found | None:
        try:
            return compare()
        except (TorchshipError, OSError) as error:
            self.notes.append(redact(f"{what}: {getattr(error, 'message', error)}"))
            return None

    def _wheels(self) -> list[Path]:
        sources = self._options.matrix.torch
        return [locate.fetch(c.torch, c.python, c.platform, sources) for c in self._cells]

    def built_from(self) -> tuple[str, ...]:
        catalog, commits = Catalog(self._options.matrix.torch), []
        for torch in (each.torch for each in self._cells):
            commit = ""
            if torch.source != "conda-forge":
                wheel, _ = locate.torch_wheel(torch, catalog)
                commit = catalog.metadata.version_values(wheel).get("git_version", "")
            if not _COMMIT.fullmatch(commit):
                raise NoMatchError(f"torch {torch.version} does not name its commit.")
            commits.append(commit)
        return tuple(commits)

    def on_main(self, commits: tuple[str, ...]) -> tuple[str, ...]:
        """The commits of torch's main branch that these were cut from.

        A nightly is built from a branch of one commit a day, whose subject names main's.
        """

        def cut_from(commit: str) -> str:
            subject = Repository(self._options.torch_repository).subject(commit)
            found = "nightly" in subject and _COMMIT.search(subject)
            return found[0] if found else commit

        pairs = zip(commits, self._cells, strict=True)
        return tuple(cut_from(c) if cell.torch.channel == "nightly" else c for c, cell in pairs)

    def headers(self) -> tuple[str, ...] | None:
        if not (names := includes.of_project(self._options.directory)):
            return None
        old_path, new_path = self._wheels()
        with Wheel(old_path) as old, Wheel(new_path) as new:
            return tuple(includes.changed(names, old, new))[:_MOST_KEPT]

    def symbols(self, library: Path) -> tuple[str, ...] | None:
        binaries = platforms.binary_format(self._cells[0].platform)
        with Wheel(library) as wheel:
            contents = scan(wheel, binaries)
        use = binaries.torch_use(contents)
        if not (use.linked or use.cpp or use.stable):
            return None
        old, new = map(binaries.torch_exports, self._wheels())
        gone = (binaries.needed_from_torch(contents, old) & old.symbols) - new.symbols
        return tuple(described(gone, set(new.symbols - old.symbols), binaries))[:_MOST_KEPT]


def explained(
    finding: Finding, options: BisectOptions, good: Cell, bad: Cell, library: Path | None
) -> Finding:
    """The finding, with what changed in torch.

    `library` is the wheel that was built against the good torch.
    """
    comparison = _Comparison(options, good, bad)
    attempt, symbols = comparison.attempt, None
    with report.stage(f"Comparing torch {good.torch.version} with {bad.torch.version}"):
        commits = built = attempt("The commits are not known", comparison.built_from) or ()
        if built:
            instead = "The commits are those of torch's branch nightly, as main's are not known"
            commits = attempt(instead, lambda: comparison.on_main(built)) or built
        headers = attempt("The headers were not compared", comparison.headers)
        if library:
            symbols = attempt("The symbols were not compared", lambda: comparison.symbols(library))
    notes = (*finding.notes, *comparison.notes)
    return replace(finding, commits=commits, headers=headers, symbols=symbols, notes=notes)
