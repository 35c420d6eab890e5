"""Noticing that a set of files holds more than one version of a project."""

from __future__ import annotations

from collections.abc import Iterable

from packaging.utils import canonicalize_name
from packaging.version import Version


def describe(found: Iterable[tuple[str, Version]]) -> list[str]:
    """'demo (1.0, 1.1)' for each such project. A local label makes no other version."""
    versions: dict[str, set[Version]] = {}
    for project, version in found:
        versions.setdefault(canonicalize_name(project), set()).add(Version(version.public))
    return [
        f"{project} ({', '.join(map(str, sorted(its)))})"
        for project, its in sorted(versions.items())
        if len(its) > 1
    ]
