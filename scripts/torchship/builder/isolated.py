"""A Python that has only what a project declares for its build, as pip gives it one.

Its packages are links to those of the build's environment, so both builds use the same versions.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from torchship import platforms
from torchship.core import files, process
from torchship.environment.installed import Package
from torchship.environment.prefix import Environment
from torchship.model import requirements
from torchship.model.cell import Platform


def _owned(packages: Iterable[Package]) -> set[str]:
    """Their entries in site-packages, and the paths of their files elsewhere."""
    return {os.path.normpath(p) for each in packages for p in each.entries() | each.outside_site()}


class Isolated:
    def __init__(self, whole: Environment, platform: Platform, folder: Path) -> None:
        self._whole, self._markers = whole, platform.markers(whole.python_version)
        self._visible: set[str] = set()
        files.remove_tree(folder)
        making: process.Argv = [whole.python, "-I", "-m", "venv", "--without-pip", folder]
        process.capture(making, env=whole.isolated_variables()).check("Making an empty environment")
        self.environment = Environment(folder)

    @property
    def has_torch(self) -> bool:
        return "torch" in self._visible

    def variables(self, variables: Mapping[str, str]) -> dict[str, str | None]:
        """The changes to a build's `variables` that lead it here."""
        host = platforms.host()
        own, whole = host.programs(self.environment.prefix), host.programs(self._whole.prefix)
        path = [own if Path(e) == whole else e for e in variables["PATH"].split(os.pathsep)]
        if host.python(self._whole.prefix).parent != whole:
            # On Windows, python.exe lies apart from the other programs.
            path.insert(0, own)
        hints = () if self.has_torch else ("TORCH_DIR", "Torch_DIR")
        return {"PATH": os.pathsep.join(map(str, path)), **dict.fromkeys(hints)}

    def add(self, lines: Iterable[str]) -> None:
        """Show these requirements, and all that they need."""
        host, installed = platforms.host(), self._whole.packages
        parsed = filter(None, map(requirements.parse, lines))
        roots = [
            (each.name, each.extras) for each in parsed if requirements.holds(each, self._markers)
        ]
        self._visible |= installed.needed_by(roots, self._markers)
        shown, others = installed.split(self._visible)
        hidden = _owned(others) - _owned(shown)
        for entry in installed.site.iterdir():
            if entry.name not in hidden:
                self._link(self.environment.site_packages, entry)
        for entry in host.programs(self._whole.prefix).iterdir():
            # Without its own pip, a build would install into the machine's Python.
            if str(entry) not in hidden or entry.name.startswith("pip"):
                self._link(host.programs(self.environment.prefix), entry)

    @staticmethod
    def _link(folder: Path, target: Path) -> None:
        if not os.path.lexists(folder / target.name):
            platforms.host().link(folder / target.name, target)
