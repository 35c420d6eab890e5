"""The project's name and the wheels' version, worked out once for every row."""

from __future__ import annotations

from dataclasses import dataclass, replace

from packaging.version import Version

from torchship.builder.run import Run
from torchship.core import git, report
from torchship.core.errors import BadInputError, UserCommandError
from torchship.matrix import release
from torchship.matrix.commands import MatrixOptions
from torchship.matrix.overrides import Overrides
from torchship.model.cell import Cell
from torchship.model.occasion import Occasion
from torchship.project.facts import Project
from torchship.project.reading import StatedVersion


@dataclass(frozen=True)
class Identity:
    """A name and a version. Either is empty where only the build can tell, and none is needed.

    `answer` is what the backend said, as `NAME==VERSION`, if it was asked.
    """

    name: str
    version: str
    answer: str = ""


def _ask(options: MatrixOptions, when: Occasion, cell: Cell, run: Run) -> tuple[str, Version]:
    if run.backend_answer:
        name, _, version = run.backend_answer.partition("==")
        return name, Version(version)

    from torchship.matrix.backend import ask_backend

    settings = Overrides(options).settings(cell)
    run = replace(run, sources=options.torch, occasion=when)
    own = run.with_settings({**settings.build, "environment": settings.environment})
    return ask_backend(own, cell)


def _from_tags(project: Project, prefix: str, when: Occasion) -> Version | None:
    tagged = release.version_from_tags(project.directory, prefix)
    return tagged if tagged is None or when.kind == "project" else release.upcoming(tagged)


def _judged(project: Project, answer: Version, prefix: str, when: Occasion) -> Version:
    """The version to build on. A tag that contradicts the backend is refused."""
    base, by_tags = Version(answer.base_version), project.versioned_by_tags
    if when.tagged:
        # A plugin that reads tags takes a changed file for the start of the next version.
        changed = by_tags and answer.dev == 0 and base == release.upcoming(when.tagged)
        if not changed and base != Version("0"):
            release.check_tag(when, StatedVersion(answer, project.directory))
    elif by_tags and git.checkout_root(project.directory):
        tags = release.merged_tags(project.directory, prefix)
        if not tags:
            report.warning(
                "The project may take its version from tags, and this checkout has none. If it is "
                "shallow, check out with fetch-depth: 0."
            )
        # On a tag, or so many commits after it, what follows leads up to the next version.
        counted = (answer.local or "0").partition(".")[0].isdecimal()
        if when.kind != "project" and counted and Version(answer.public) in tags:
            return release.upcoming(Version(answer.public))
    return answer


def _unanswered(
    project: Project, prefix: str, when: Occasion, error: UserCommandError, *, nameless: bool
) -> Version | None:
    """The version to plan with when the backend gave none.

    A build may have more than the plan, such as its container. Only a guess is ruled out.
    """
    own = _from_tags(project, prefix, when) if project.versioned_by_tags else None
    if nameless or not (own or when.tagged or when.kind == "development"):
        raise UserCommandError(
            f"The backend could not say the project's name and version. {error.message}",
            details=error.details,
            fix=f"{error.fix} Or spare the question, with version-file and distribution-name.",
        ) from error
    if when.tagged:
        outcome = "the tag is not checked against it"
    else:
        outcome = "the newest tag stands in" if own else "each build keeps its own"
    report.warning(
        f"The backend could not say the project's version, so {outcome}. Set version-file to "
        f"spare the question.\n{error}"
    )
    return own


def identify(
    project: Project,
    options: MatrixOptions,
    when: Occasion,
    cell: Cell,
    run: Run,
    *,
    local: bool = False,
    needs_name: bool = True,
) -> Identity:
    """The identity. What no file says comes from the backend, in an environment like `cell`'s."""
    name, declared, prefix = project.name, project.declared, options.version.tag_prefix
    own, said = declared.version if declared else None, run.backend_answer
    if when.tagged and declared:
        release.check_tag(when, declared)
    if local and when.kind == "project":
        own = None if own and own.local else own
        return Identity(name, release.wheel_version(when, options.version, own, project.directory))

    unknown = own is None and release.needs_own_version(when, options.version)
    unchecked = own is None and when.tagged and not options.version.package_version
    nameless = needs_name and not (
        name or options.cells.distribution_name or options.cells.nightly_name
    )
    if not project.is_buildable:
        # With no backend to ask, custom is all there is.
        if own is None and (stated := project.customary_version()):
            own = stated.version
            if when.tagged:
                release.check_tag(when, stated)
        elif unknown:
            own = _from_tags(project, prefix, when)
        if needs_name and ((unknown and own is None) or nameless):
            raise BadInputError(
                f"{project.directory} holds no pyproject.toml or setup.py.",
                fix="Name the project's folder, or set distribution-name and version-file.",
            )
    elif unknown or unchecked or nameless:
        try:
            answered_name, answer = _ask(options, when, cell, run)
        except UserCommandError as error:
            own = _unanswered(project, prefix, when, error, nameless=nameless)
        else:
            name, said = name or answered_name, f"{answered_name}=={answer}"
            own = _judged(project, answer, prefix, when) if unknown or unchecked else own
    version = release.wheel_version(when, options.version, own, project.directory)
    return Identity(name, version, said)
