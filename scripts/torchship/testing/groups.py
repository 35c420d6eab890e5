"""The dependency groups of a project's pyproject.toml (PEP 735)."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from packaging.dependency_groups import resolve_dependency_groups
from packaging.utils import canonicalize_name

from torchship.core import documents, files
from torchship.core.errors import BadInputError, nearest
from torchship.provision.requirements import GROUP


def resolve(project: Path, names: Sequence[str], option: str) -> dict[str, tuple[str, ...]]:
    """Each group's requirements, with those of the groups it includes, by a name for messages."""
    if not names:
        return {}
    path = project / "pyproject.toml"
    text = files.read_text(path) if path.is_file() else ""
    table = documents.parse_toml(text, path).get("dependency-groups")
    known = table if isinstance(table, dict) else {}
    found = {}
    for name in names:
        if canonicalize_name(name) not in map(canonicalize_name, known):
            raise BadInputError(
                f"{option}: {path} has no dependency group {name!r}.",
                fix=nearest(name, known) if known else "Add it under [dependency-groups].",
            )
        try:
            found[GROUP + name] = resolve_dependency_groups(known, name)
        except (ExceptionGroup, ValueError, TypeError, LookupError, RecursionError) as error:
            raise BadInputError(
                f"The dependency group {name!r} is not valid.",
                details=map(str, getattr(error, "exceptions", [error])),
                fix='List only requirements and {include-group = "name"}, with no circle.',
                file=path,
            ) from error
    return found
