"""The packages that a repository's root lists in `members`."""

from __future__ import annotations

import glob
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from packaging.utils import canonicalize_name

from torchship.core import config, values
from torchship.core.errors import BadInputError
from torchship.core.values import Split
from torchship.project.facts import Project, lookup
from torchship.project.folder import is_package


def matching(root: Path, pattern: str) -> list[Path]:
    matches = (root / each for each in sorted(glob.glob(pattern, root_dir=root)))
    return list(filter(is_package, matches))


def by_name(folders: Iterable[Path], but: Path) -> dict[str, Path]:
    """The other folders whose files state a name."""
    others = (Project(each.resolve()) for each in folders if each.resolve() != but.resolve())
    return {canonicalize_name(each.name): each.directory for each in others if each.name}


def siblings_of(project: Path) -> dict[str, Path]:
    """The other members of the nearest root that lists `project`, within its repository."""
    project = project.resolve()
    for root in (project, *project.parents):
        # A fault in the files of another project is not this one's.
        with suppress(BadInputError, OSError):
            table = config.load(root).table
            listed = lookup(table, "wheels", "members") or table.get("members", [])
            patterns = values.convert(listed, tuple[str, ...], how=Split.COMMAS)
            found = [each.resolve() for pattern in patterns for each in matching(root, pattern)]
            if project in found:
                return by_name(found, project)
        if (root / ".git").exists():
            break
    return {}
