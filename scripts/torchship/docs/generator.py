"""Finds how a project's docs are built, and where their pages end up."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from torchship.core import variables
from torchship.core.errors import BadInputError
from torchship.docs.commands import SiteOptions
from torchship.platforms.command import UserCommand

_DOCS_FOLDERS = ("docs", "doc")
_SPHINX_FOLDERS = ("", "source", "src")
_MKDOCS_FILES = ("mkdocs.yml", "mkdocs.yaml")
_SITE_FOLDERS = ("_build/html", "build/html", "_build/dirhtml", "site", "_site", "public", "html")


@dataclass(frozen=True)
class Generator:
    """How one project's docs are built.

    `folder` holds the docs, `tool` is the package that builds them, and `config` its file.
    """

    options: SiteOptions
    project: Path
    folder: Path
    tool: str
    config: Path | None
    arguments: tuple[str, ...]

    @property
    def cwd(self) -> Path:
        """The folder in which the command starts.

        `make html` is meant for the docs' own Makefile, and other commands for the project.
        """
        command = self.options.docs_command
        if not command:
            return self.config.parent if self.config and self.tool == "mkdocs" else self.folder
        plain_make = re.match(r"make\b(?!.*\s(-C|-f|--directory|--file))", command)
        in_docs = self.options.docs_dir or (plain_make and (self.folder / "Makefile").is_file())
        return self.folder if in_docs else self.project

    @property
    def requirements_files(self) -> tuple[Path, ...]:
        if self.options.docs_requirements_files:
            return self.options.docs_requirements_files
        folders = [
            self.folder,
            self.project / "docs",
            *([self.config.parent] if self.config else []),
        ]
        found = (each / "requirements.txt" for each in folders if each != self.project)
        return tuple(filter(Path.is_file, found))[:1]

    def argv(
        self, python: Path, site: Path, scratch: Path, env: Mapping[str, str]
    ) -> list[str | Path]:
        if self.options.docs_command or not self.config:
            return [*UserCommand("docs-command", self.options.docs_command, self.project).argv(env)]
        if self.tool == "mkdocs":
            build: list[str | Path] = ["build", "-f", self.config, "-d", site, *self.arguments]
        else:
            build = ["-d", scratch / "doctrees", *self.arguments, self.config.parent, site]
        return [python, "-m", self.tool, *build]

    def site(self, offered: Path) -> Path:
        """Where the pages are after the build. `offered` is the folder that it was told of."""
        if not self.options.docs_command:
            return offered
        if self.options.site_dir:
            return self.options.site_dir
        bases = (self.cwd, self.folder, self.project)
        indexes = [base / name / "index.html" for base in bases for name in _SITE_FOLDERS]
        found = [index for index in indexes if index.is_file()]
        if any(offered.iterdir()) or not found:
            return offered
        return max(found, key=lambda index: index.stat().st_mtime).parent


def _config(folder: Path, project: Path) -> tuple[str, Path] | None:
    candidates = [("mkdocs", folder / name) for name in _MKDOCS_FILES]
    if folder != project:
        candidates[:0] = [("sphinx", folder / name / "conf.py") for name in _SPHINX_FOLDERS]
    else:
        candidates.append(("sphinx", folder / "conf.py"))
    return next(((tool, path) for tool, path in candidates if path.is_file()), None)


def _arguments(options: SiteOptions) -> tuple[str, ...]:
    if options.docs_arguments and options.docs_command:
        raise BadInputError(
            "docs-arguments has no effect on docs-command.", fix="Put them into the command."
        )
    try:
        return tuple(shlex.split(options.docs_arguments))
    except ValueError as error:
        raise BadInputError(f"docs-arguments: {error}.", fix="Check its quotes.") from error


def find(directory: Path, options: SiteOptions) -> Generator:
    """The project's generator.

    Every mistake in these options shows here, before an environment is made.
    """
    for folder in filter(None, (directory, options.docs_dir)):
        if not folder.is_dir():
            raise BadInputError(f"{folder} is not a folder.", fix="Correct that path.")
    for path in options.docs_requirements_files:
        if not path.is_file():
            raise BadInputError(f"There is no {path}.", fix="Correct docs-requirements-files.")
    for name in options.docs_environment:
        variables.require_name(name)
    project = directory.resolve()
    folders = [path for name in _DOCS_FOLDERS if (path := project / name).is_dir()] + [project]
    if options.docs_dir:
        folders = [options.docs_dir.resolve(), project]
    for folder in folders:
        if found := _config(folder, project):
            own = folders[0] if options.docs_dir else folder
            return Generator(options, project, own, *found, _arguments(options))
    if not options.docs_command:
        raise BadInputError(
            f"Neither Sphinx's conf.py nor mkdocs.yml is in {' or '.join(map(str, folders))}.",
            fix="Name their folder with --docs-dir, or give a --docs-command.",
        )
    return Generator(options, project, folders[0], "", None, _arguments(options))
