"""The project's name and the wheels' version, worked out once for every row."""

from __future__ import annotations

from dataclasses import dataclass

from packaging.version import Version

from torchship.core import git, report
from torchship.core.errors import BadInputError
from torchship.matrix import release
from torchship.matrix.commands import MatrixOptions, VersionOptions
from torchship.model.cell import Cell
from torchship.model.occasion import Occasion
from torchship.project.facts import Project


@dataclass(frozen=True)
class Identity:
    """Either is empty where only the build can tell, and nothing here depends on it."""

    name: str
    version: str


def _own_version(project: Project, options: VersionOptions, when: Occasion) -> Version | None:
    if project.declared:
        return project.declared.version
    tagged = release.version_from_tags(project.directory, options.tag_prefix)
    if tagged is None and project.versioned_by_tags and git.checkout_root(project.directory):
        report.warning(
            "The project takes its version from tags, and this checkout has none. If it is "
            "shallow, check out with fetch-depth: 0."
        )
    return tagged if tagged is None or when.kind == "project" else release.upcoming(tagged)


def identify(
    project: Project,
    options: MatrixOptions,
    when: Occasion,
    cell: Cell,
    *,
    local: bool = False,
    needs_name: bool = True,
) -> Identity:
    """The backend is the last resort, since it needs an environment with `cell`'s torch."""
    if when.tagged and project.declared:
        release.check_tag(when, project.declared)
    if local and when.kind == "project":
        declared = project.declared
        known = declared and declared.certain and not declared.version.local
        own = declared.version if declared and known else None
        return Identity(
            project.name, release.wheel_version(when, options.version, own, project.directory)
        )

    name, needed = project.name, release.needs_own_version(when, options.version)
    own = _own_version(project, options.version, when) if needed else None
    # A version that only the backend knows may contradict the tag as well.
    unchecked = when.tagged and not project.declared and not project.versioned_by_tags
    nameless = needs_name and not (
        name or options.cells.distribution_name or options.cells.nightly_name
    )
    if needs_name and not project.is_buildable and ((needed and own is None) or nameless):
        raise BadInputError(
            f"{project.directory} holds no pyproject.toml or setup.py.",
            fix="Name the project's folder, or set distribution-name and version-file.",
        )
    if project.is_buildable and ((needed and own is None) or unchecked or nameless):
        from torchship.matrix.backend import ask_backend

        answered_name, answer = ask_backend(project, options.torch, cell)
        name, own = name or answered_name, own or answer.version
        if unchecked:
            release.check_tag(when, answer)
    return Identity(name, release.wheel_version(when, options.version, own, project.directory))
