"""A project's docs: their sources, their settings for Read the Docs, and the site they have."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from torchship.adopt.installs import is_project_file
from torchship.adopt.migration import Migration, is_on, listed, table, text_of
from torchship.adopt.old_workflows import WorkflowJob
from torchship.adopt.repository import Checkout
from torchship.core import git
from torchship.core.errors import BadInputError
from torchship.docs import generator
from torchship.docs.commands import SiteOptions
from torchship.project.facts import Project, lookup

PAGES_ARTIFACT = r"actions/(deploy-pages|upload-pages-artifact)"
_DEPLOYS = r"gh-pages|github-pages|/pages@|gh-deploy|ghp-import|mike deploy|publish_website"
_SERVED_FROM_A_FOLDER = ("CNAME", "docs/CNAME", "docs/index.html", "docs/_config.yml")
_SITE_ADDRESS = re.compile(r"[\w.-]+\.(readthedocs\.(io|org)|github\.io)\b")


@dataclass(frozen=True)
class DocsSources:
    """The docs' sources.

    `tool` is empty if there are none, and `folder` if build-docs finds them itself.
    """

    tool: str = ""
    folder: str = ""


@dataclass(frozen=True)
class Site:
    """A docs site that exists already.

    `sign` says how it is known. One that Pages serves `apart_from_the_branch` gh-pages would be
    gone once Pages is turned to that branch.
    """

    sign: str
    apart_from_the_branch: bool = False


def _read_the_docs_file(directory: Path) -> Path | None:
    return next(iter(sorted(directory.glob("*readthedocs.y*ml"))), None)


def sources(directory: Path) -> DocsSources:
    usual = None
    with suppress(BadInputError):
        usual = generator.find(directory, SiteOptions())
    settings = Migration().read(path) if (path := _read_the_docs_file(directory)) else {}
    for tool in ("sphinx", "mkdocs"):
        name = str(lookup(settings, tool, "configuration"))
        if is_project_file(directory, name) and not (
            usual and usual.config and usual.config.samefile(directory / name)
        ):
            return DocsSources(tool, Path(name).parent.as_posix())
    if usual:
        return DocsSources(usual.tool)
    for pattern in ("*/conf.py", "*/source/conf.py", "doc*/*/conf.py"):
        for path in sorted(directory.glob(pattern)):
            if re.search(r"html_theme|sphinx\.ext", text_of(path)):
                return DocsSources("sphinx", path.parent.relative_to(directory).as_posix())
    return DocsSources()


def carry(directory: Path, migration: Migration) -> None:
    """Carry over the settings of Read the Docs."""
    if not (path := _read_the_docs_file(directory)):
        return
    source, settings = path.name, migration.read(path)
    for entry in map(table, listed(lookup(settings, "python", "install"))):
        if name := str(entry.get("requirements", "")).removeprefix("./"):
            if is_project_file(directory, name):
                migration.carry(source, "docs-requirements-files", [name])
            else:
                migration.leave(source, "requirements", f"The project has no file {name}.")
        for theirs in ("extra_requirements", "extras", "groups"):
            key = "docs-groups" if theirs == "groups" else "docs-extras"
            migration.carry_names(source, key, entry.get(theirs))
    arguments = []
    for tool, flag in (("sphinx", "-W --keep-going"), ("mkdocs", "--strict")):
        if is_on(lookup(settings, tool, "fail_on_warning")):
            arguments.append(flag)
    if (builder := lookup(settings, "sphinx", "builder")) in ("dirhtml", "singlehtml"):
        arguments.append(f"-b {builder}")
    migration.carry(source, "docs-arguments", " ".join(arguments))
    for keys, why in {
        ("build", "apt_packages"): "Name conda-forge's in docs-packages.",
        ("build", "jobs"): "Put what the docs still need into docs-command.",
        ("build", "commands"): "Put what the docs still need into docs-command.",
        ("conda", "environment"): "Name its packages in docs-packages and docs-requirements.",
        ("formats",): "Only HTML is built.",
    }.items():
        if lookup(settings, *keys):
            migration.leave(source, ".".join(keys), why)


def _served_otherwise(root: Path, jobs: Sequence[WorkflowJob]) -> Site | None:
    for job in jobs:
        if job.does(PAGES_ARTIFACT):
            return Site(f"{job.file} deploys a site as a Pages artifact", True)
    for name in _SERVED_FROM_A_FOLDER:
        if (root / name).is_file():
            return Site(f"{name} suggests that Pages serves a folder of this branch", True)
    return None


def site(project: Project, repository: Checkout, jobs: Sequence[WorkflowJob]) -> Site | None:
    """What a deploy to gh-pages might replace or rival."""
    root = repository.root
    if other := _served_otherwise(root, jobs):
        return other
    refs = ("refs/heads/gh-pages", "refs/remotes/*/gh-pages")
    if repository.is_checkout and git.ask(root, "for-each-ref", *refs):
        return Site("the branch gh-pages exists")
    if path := _read_the_docs_file(project.directory) or _read_the_docs_file(root):
        return Site(f"{path.name} has Read the Docs serve them")
    for job in jobs:
        may_deploy = lookup(job.body, "permissions", "pages") == "write"
        if may_deploy or job.does(_DEPLOYS) or "gh-pages" in str(job.body):
            return Site(f"{job.file} deploys a site")
    links = [lookup(project.pyproject, "project", "urls"), project.script.setup_argument("url")]
    links.append(lookup(project.pyproject, "tool", "poetry", "documentation"))
    if address := _SITE_ADDRESS.search(str(links)):
        return Site(f"the project names the site {address[0]}")
    fetched = repository.is_checkout and git.ask(root, "config", "--get-all", "remote.origin.fetch")
    if fetched and "*" not in fetched:
        return Site("this clone has only one branch, so it cannot show whether gh-pages exists")
    return None
