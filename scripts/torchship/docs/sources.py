"""Leads a docs build to the sources of the wheel's packages."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from torchship.core import interruption
from torchship.core.errors import BadInputError
from torchship.project.package_sources import Sources
from torchship.testing import workspace
from torchship.testing.workspace import Workspace

_GUEST = Path(__file__).parent / "guest" / "torchship_docs.py"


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
        installed_ones = [name for name in packages if name not in places]
        # Most conf.py files put the project on sys.path, where its compiled parts are missing.
        stack.enter_context(workspace.guarded(place, installed_ones, {}))
        yield
