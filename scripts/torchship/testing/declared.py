"""Which of an environment's Python packages a user gets, who installs only the wheel and torch."""

from __future__ import annotations

import csv
import importlib.metadata
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.utils import canonicalize_name

from torchship.environment import needs
from torchship.testing.targets import Target

_METADATA = (".dist-info", ".egg-info")


@dataclass(frozen=True)
class Package:
    """An installed distribution. `folder` holds its metadata."""

    folder: Path

    @property
    def name(self) -> str:
        return canonicalize_name(self.folder.stem.partition("-")[0])

    @property
    def metadata(self) -> importlib.metadata.Distribution:
        return importlib.metadata.PathDistribution(self.folder)

    def text(self, name: str) -> str:
        with suppress(OSError, ValueError):
            return self.metadata.read_text(name) or ""
        return ""

    @cached_property
    def record(self) -> dict[str, str]:
        """Each file's hash, by its path from site-packages."""
        rows = csv.reader(self.text("RECORD").splitlines())
        return {row[0]: row[1] for row in rows if len(row) > 1 and not row[0].endswith(".pyc")}

    def owns(self) -> Iterable[str]:
        """With no RECORD, as some conda packages have, only the top-level names are known."""
        tops = self.text("top_level.txt").split() or [self.name.replace("-", "_")]
        return self.record or [*tops, *(f"{top}.py" for top in tops)]


@dataclass(frozen=True)
class Declared:
    site: Path
    packages: Sequence[Package]
    others: Sequence[Package]

    def hidden(self) -> list[str]:
        """The files and folders that such a user does not have."""
        own = {path for each in self.packages for path in (each.folder.name, *each.owns())}
        tops = {path.partition("/")[0] for path in own}
        theirs = {path for each in self.others for path in (each.folder.name, *each.owns())}
        # A namespace, such as nvidia, holds the files of several packages.
        paths = {path for path in theirs - own if path.partition("/")[0] in tops - {".."}}
        is_complete = all(each.record or each.text("top_level.txt") for each in self.packages)
        entries = os.listdir(self.site) if is_complete else (p.partition("/")[0] for p in theirs)
        paths |= set(entries) - tops - {"..", "__pycache__"}
        found = {os.path.normpath(self.site / path) for path in paths}
        return sorted(path for path in found if not self.site.is_relative_to(path))

    def outside_site(self) -> set[str]:
        """What the packages install elsewhere in the prefix, as Intel's libraries do."""
        paths = (path for each in self.packages for path in each.record if path.startswith("../"))
        return {os.path.realpath(self.site / path) for path in paths}


def find(site: Path, target: Target, extras: Sequence[str] = ()) -> Declared:
    installed = [Package(path) for path in sorted(site.iterdir()) if path.suffix in _METADATA]
    roots = {"torch": (), **{wheel.name: extras for wheel in target.wheels}}
    needed = needs.closure(site, roots.items(), target.platform.markers(target.python))
    names = {*roots, *(requirement.name for _, requirement in needed)}
    return Declared(
        site,
        [each for each in installed if each.name in names],
        [each for each in installed if each.name not in names],
    )
