"""Where a project keeps the sources of its wheel's packages."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from torchship.core import file_tree, git
from torchship.model.wheel import WheelInfo

_NOT_SOURCE = ("build", "_build", "dist", "node_modules", "site-packages", "__pycache__")


@dataclass(frozen=True)
class Sources:
    """Where the project keeps the wheel's files.

    `places` has the folder or file of each top-level package, and `root` is the checkout.
    """

    root: Path
    places: dict[str, Path]
    members: Sequence[str]

    def place_of(self, member: str) -> Path | None:
        """Where the project has, or would have, this file of the wheel."""
        top, _, inner = member.partition("/")
        place = self.places.get(top.removesuffix(".py"))
        return place and place / inner

    @property
    def twins(self) -> dict[str, Path]:
        places = {member: self.place_of(member) for member in self.members}
        return {member: path for member, path in places.items() if path and path.is_file()}


def _holds_no_sources(folder: Path) -> bool:
    name = folder.name
    return name.startswith(".") or name in _NOT_SOURCE or file_tree.is_environment(folder)


def _modules(project: Path) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for path in file_tree.walk(project, _holds_no_sources):
        if path.name.endswith(".py"):
            found[path.name].append(path)
    return found


def _place(
    top: str, members: Sequence[str], modules: dict[str, list[Path]], project: Path
) -> Path | None:
    """The folder that has most of the package's modules. A build may give it another name."""
    if f"{top}.py" in members:
        return min(modules[f"{top}.py"], key=lambda path: len(path.parts), default=None)
    own = [PurePosixPath(m).parts[1:] for m in members if m.startswith(f"{top}/")]
    votes = Counter(
        path.parents[len(parts) - 1]
        for parts in own
        for path in modules[parts[-1]]
        if path.parts[-len(parts) :] == parts
    )
    # Every package has an __init__.py, so that alone says nothing.
    enough = max(2, sum(parts[-1].endswith(".py") for parts in own) // 2)
    likely = [path for path, count in votes.items() if path.name == top or count >= enough]
    # A repository that is named like its package may have an __init__.py of its own.
    return max(
        likely, key=lambda p: (p.name == top, votes[p], p != project, -len(p.parts)), default=None
    )


def find(project: Path, wheels: Sequence[WheelInfo]) -> Sources:
    modules, members = _modules(project), [name for wheel in wheels for name in wheel.files]
    places = {
        top: _place(top, members, modules, project) for wheel in wheels for top in wheel.packages
    }
    known = {top: place for top, place in places.items() if place}
    return Sources(git.checkout_root(project) or project, known, members)
