"""Which of an environment's Python packages a user gets, who installs only the wheel and torch."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from torchship.environment.installed import Installed, Package
from torchship.testing.targets import Target


@dataclass(frozen=True)
class Declared:
    site: Path
    packages: Sequence[Package]
    others: Sequence[Package]

    def hidden(self) -> list[str]:
        """The files and folders that such a user does not have."""
        own = {path for each in self.packages for path in each.owns()}
        tops = {path.partition("/")[0] for path in own}
        theirs = {path for each in self.others for path in each.owns()}
        # A namespace, such as nvidia, holds the files of several packages.
        paths = {path for path in theirs - own if path.partition("/")[0] in tops - {".."}}
        is_complete = all(each.record or each.text("top_level.txt") for each in self.packages)
        entries = os.listdir(self.site) if is_complete else (p.partition("/")[0] for p in theirs)
        paths |= set(entries) - tops - {"..", "__pycache__"}
        found = {os.path.normpath(self.site / path) for path in paths}
        return sorted(path for path in found if not self.site.is_relative_to(path))

    def outside_site(self) -> set[str]:
        """What the packages install elsewhere in the prefix, as Intel's libraries do."""
        return {os.path.realpath(path) for each in self.packages for path in each.outside_site()}


def find(installed: Installed, target: Target, extras: Sequence[str] = ()) -> Declared:
    roots = {"torch": (), **{wheel.name: extras for wheel in target.wheels}}
    names = installed.needed_by(roots.items(), target.platform.markers(target.python))
    return Declared(installed.site, *installed.split(names))
