"""Where the project keeps the sources of the wheel's packages, and leading the docs there."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from torchship.core import file_tree, git, interruption
from torchship.core.errors import BadInputError
from torchship.model.wheel import WheelInfo
from torchship.testing import workspace
from torchship.testing.workspace import Workspace

_GUEST = Path(__file__).parent / "guest" / "torchship_docs.py"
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


def _modules(project: Path) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for path in file_tree.walk(project, lambda f: f.name.startswith(".") or f.name in _NOT_SOURCE):
        if path.name.endswith(".py"):
            found[path.name].append(path)
    return found


def _place(top: str, members: Sequence[str], modules: dict[str, list[Path]]) -> Path | None:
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
    return max(likely, key=lambda p: (p.name == top, votes[p], -len(p.parts)), default=None)


def find(project: Path, wheels: Sequence[WheelInfo]) -> Sources:
    modules, members = _modules(project), [name for wheel in wheels for name in wheel.files]
    places = {top: _place(top, members, modules) for wheel in wheels for top in wheel.packages}
    known = {top: place for top, place in places.items() if place}
    return Sources(git.checkout_root(project) or project, known, members)


def _missing_parts(sources: Sources, site: Path) -> dict[Path, Path]:
    """What only a build makes, such as compiled code, by the place where the package expects it."""
    found = {}
    for member in sources.members:
        if place := sources.place_of(member):
            installed = site / member
            while not place.parent.exists():
                place, installed = place.parent, installed.parent
            found[place] = installed
        elif (top := member.partition("/")[0]).endswith(".libs"):
            found |= {each.parent / top: site / top for each in sources.places.values()}
    return {place: to for place, to in found.items() if not place.exists()}


def _link(place: Path, installed: Path) -> None:
    try:
        place.symlink_to(installed)
    except OSError as error:
        raise BadInputError(
            f"The sources need a link at {place}: {error.strerror}.",
            fix="Set docs-from to wheel. On Windows, Developer Mode allows links.",
        ) from error


def _unlink(place: Path, installed: Path) -> None:
    if place.is_symlink() and place.resolve() == installed.resolve():
        place.unlink()


@contextmanager
def used(
    place: Workspace, sources: Sources, packages: Sequence[str], *, from_source: bool
) -> Iterator[None]:
    """Have each Python take `packages` from the wheel or the sources, and link to the sources."""
    site, hooks = place.environment.site_packages, place.new_folder()
    if from_source and not sources.places:
        raise BadInputError(
            f"{place.project} does not hold the sources of {', '.join(packages)}.",
            fix="Name the project's folder, or set docs-from to wheel.",
        )
    places = sources.places if from_source else {}
    twins = {
        str(spelling / member): str(path)
        for member, path in sources.twins.items()
        for spelling in {site, site.resolve()}
    }
    settings = {"places": {name: str(path) for name, path in places.items()}, "twins": twins}
    (hooks / "docs.json").write_text(json.dumps(settings))
    with place.hook("docs", hooks, _GUEST), ExitStack() as stack:
        for link, installed in _missing_parts(sources, site).items() if from_source else ():
            if not link.is_symlink():
                stack.enter_context(interruption.always(partial(_unlink, link, installed)))
                _link(link, installed)
        # Most conf.py files put the project on sys.path, where its compiled parts are missing.
        stack.enter_context(workspace.guarded(place, [n for n in packages if n not in places]))
        yield
