"""The project's name and the wheels' version, worked out once for every row."""

from __future__ import annotations

from dataclasses import dataclass, field

from packaging.version import InvalidVersion, Version

from torchship.builder.commands import BuildOptions
from torchship.core import changes, git, report
from torchship.core.errors import BadInputError, UserCommandError
from torchship.environment.commands import EnvironmentOptions
from torchship.matrix import release
from torchship.matrix.commands import MatrixOptions
from torchship.matrix.overrides import Overrides
from torchship.model.cell import Cell
from torchship.model.occasion import Occasion
from torchship.project.facts import Project
from torchship.project.reading import StatedVersion


@dataclass(frozen=True)
class Identity:
    """Either is empty where only the build can tell, and nothing here depends on it."""

    name: str
    version: str


@dataclass
class Answer:
    """What the backend said, as `NAME==VERSION`. It is asked only while this is empty."""

    text: str = ""

    def parsed(self) -> tuple[str, Version]:
        name, _, version = self.text.partition("==")
        try:
            return name, Version(version)
        except InvalidVersion as error:
            raise BadInputError(
                f"backend-answer is {self.text!r}, which is not NAME==VERSION.",
                fix="Pass the output backend-answer of an earlier generate-matrix, unchanged.",
            ) from error


@dataclass(frozen=True)
class Means:
    """What the builds will have, and so what the backend has when the plan asks it."""

    build: BuildOptions = field(default_factory=BuildOptions)
    conda: EnvironmentOptions = field(default_factory=EnvironmentOptions)
    answer: Answer = field(default_factory=Answer)


def _ask(
    project: Project, options: MatrixOptions, when: Occasion, cell: Cell, means: Means
) -> tuple[str, Version]:
    if means.answer.text:
        return means.answer.parsed()

    from torchship.matrix.backend import Question, ask_backend

    settings = Overrides(options).settings(cell)
    own = {**settings.build, "environment": settings.environment}
    build = changes.applied(means.build, own, project.directory)
    conda = changes.applied(means.conda, own, project.directory)
    tag = when.event.tag if when.tagged and when.event else ""
    name, version = ask_backend(Question(project, cell, options.torch, conda, build, tag or ""))
    means.answer.text = f"{name}=={version}"
    return name, version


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
    """A build may have more than the plan, such as its container. Only a guess is ruled out."""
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
    means: Means,
    *,
    local: bool = False,
    needs_name: bool = True,
) -> Identity:
    """What no file says beyond doubt comes from the backend, in an environment like `cell`'s."""
    name, declared, prefix = project.name, project.declared, options.version.tag_prefix
    own = declared.version if declared else None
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
            answered_name, answer = _ask(project, options, when, cell, means)
        except UserCommandError as error:
            own = _unanswered(project, prefix, when, error, nameless=nameless)
        else:
            name = name or answered_name
            own = _judged(project, answer, prefix, when) if unknown or unchecked else own
    return Identity(name, release.wheel_version(when, options.version, own, project.directory))
