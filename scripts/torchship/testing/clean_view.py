"""An environment as a new user has it: without the packages and libraries that only it holds."""

from __future__ import annotations

import fnmatch
import marshal
import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from torchship import platforms
from torchship.environment.installed import Installed, Package
from torchship.pytorch import installed
from torchship.testing.targets import Target
from torchship.testing.workspace import GUEST, Workspace


@dataclass(frozen=True)
class DeclaredPackages:
    """The `packages` that a user gets with only the wheel and torch, and the `others`."""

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


def declared_packages(
    installed: Installed, target: Target, extras: Sequence[str] = ()
) -> DeclaredPackages:
    roots = {"torch": (), **{wheel.name: extras for wheel in target.wheels}}
    names = installed.needed_by(roots.items(), target.platform.markers(target.python))
    return DeclaredPackages(installed.site, *installed.split(names))


@dataclass(frozen=True)
class CleanView:
    """How to start a Python that sees what a new user has, and what is hidden from it.

    `libraries` has the real path of each library that only this environment has, by name.
    """

    start: tuple[str | Path, ...]
    hidden: frozenset[str]
    libraries: dict[str, str]

    def is_foreign(self, path: str) -> bool:
        return not self.hidden.isdisjoint((path, *map(str, Path(path).parents)))

    def lent(self, name: str, mapped: Collection[str]) -> str:
        """The file that met a need for the library `name`, if a user would not have it."""
        same = [path for path in mapped if os.path.normcase(os.path.basename(path)) == name]
        if any(path != self.libraries.get(name) and not self.is_foreign(path) for path in same):
            return ""
        return next((path for path in (self.libraries.get(name, ""), *same) if path in mapped), "")


def is_excluded(name: str, globs: Iterable[str]) -> bool:
    return any(fnmatch.fnmatchcase(name, glob) for glob in globs)


def _names(folder: Path) -> list[str]:
    with suppress(OSError):
        return list(filter(platforms.host().is_library, os.listdir(folder)))
    return []


def _python_home(workspace: Workspace) -> Path:
    """For a virtual environment, the installation that it was made from."""
    folder = workspace.environment.python.resolve().parent
    return folder.parent if folder == platforms.host().programs(folder.parent) else folder


def stripped(
    workspace: Workspace, excluded: Sequence[str], named: Collection[str]
) -> tuple[Workspace, list[Path]]:
    """The workspace with a user's variables, and the folders of libraries that those still name.

    A user must have the GPU driver and the `excluded` libraries too. `named` variables stay.
    """
    host, home = platforms.host(), _python_home(workspace)

    def keep(folder: Path) -> bool:
        if folder.resolve() == host.library_folder(home):
            return not (home / "conda-meta").is_dir()
        return any(host.is_driver(name) or is_excluded(name, excluded) for name in _names(folder))

    variables, folders = host.without_search_paths(workspace.variables, keep)
    variables.pop("PYTHONPATH", None)
    left = {n: v for n, v in variables.items() if n in named or not n.startswith("TORCHSHIP_")}
    return replace(workspace, variables=left), folders


def create(
    workspace: Workspace, target: Target, declared: DeclaredPackages, excluded: Sequence[str]
) -> CleanView:
    host, environment, site = platforms.host(), workspace.environment, declared.site
    homes = {environment.prefix, _python_home(workspace)}
    folders = [host.library_folder(each) for each in homes if (each / "conda-meta").is_dir()]
    given = declared.outside_site()
    libraries = {
        os.path.normcase(name): path
        for folder in folders
        for name in _names(folder)
        if not host.every_system_has(name, target.platform)
        and not (host.is_driver(name) or is_excluded(name, excluded))
        and (path := os.path.realpath(folder / name)) not in given
    }
    # Python may reach site-packages by a link, and the loader reports real paths.
    spellings = {str(site.absolute()), str(site.resolve())}
    hidden = {e.replace(str(site), each, 1) for e in declared.hidden() for each in spellings}
    code = [name for wheel in target.wheels for name in wheel.files if name.endswith(".py")]
    settings = {
        "site": str(site.resolve()),
        "hidden": sorted(hidden),
        "libraries": libraries,
        "own_code": [str(Path(each, name)) for name in code for each in spellings],
        "conda_torch": installed.is_from_conda(environment),
    }
    file = workspace.new_folder() / "view"
    # Every Python reads version 2, and imports no module for it.
    file.write_bytes(marshal.dumps(settings, 2))
    return CleanView(("-S", GUEST / "new_user.py", file), frozenset(hidden), libraries)
