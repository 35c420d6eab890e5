"""What one run of deploy-docs is asked to do, and what came of it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote

from torchship.branch import paths, state
from torchship.core import github, report
from torchship.core.errors import BadInputError
from torchship.core.url import Url
from torchship.site import naming, noindex, private_files, source
from torchship.site.commands import (
    DeploySiteOptions,
    PreviewOptions,
    SiteVersionOptions,
    TaskOptions,
)
from torchship.wheelfile.findings import some


@dataclass(frozen=True)
class Deployment:
    """What to deploy, and where.

    `files` is empty when nothing is to be deployed. `site_url` is '' or ends in a slash.
    """

    site: DeploySiteOptions
    task: TaskOptions
    versions: SiteVersionOptions
    previews: PreviewOptions
    event: github.Event | None
    files: Mapping[str, source.File]
    remove: bool
    version: str
    aliases: tuple[str, ...]
    site_url: str

    @property
    def preview(self) -> int | None:
        return self.previews.preview

    def content(self, path: str) -> bytes:
        """A file as it is to be served."""
        data = self.files[path].read()
        return noindex.add(data) if self.preview and paths.is_page(path) else data

    @property
    def subject(self) -> str:
        if self.preview:
            return f"the preview of pull request {self.preview}"
        if self.version:
            return f"the docs of {self.version}"
        return f"the docs in {folder}" if (folder := self.site.target_folder) else "the docs"


@dataclass
class Receipt:
    """What a deploy did.

    `base_url` ends in a slash. `changes` is None without a site to compare a preview with.

    `removed` holds whole folders. Of the files that are gone, `others_deleted` holds those that
    torchship did not put there, and `deleted` the rest.
    """

    folder: str = ""
    url: str = ""
    base_url: str = ""
    changed: bool = False
    commit: str = ""
    last_day: str = ""
    removed: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    others_deleted: list[str] = field(default_factory=list)
    changes: dict[str, str] | None = None
    notices: list[str] = field(default_factory=list)


def address(site_url: str, folder: str) -> str:
    return site_url + (f"{quote(folder)}/" if folder else "") if site_url else ""


def _site_url(text: str) -> str:
    form = r"https?://[\w.:@\[\]-]+(/[^\s?#<>\"]*)?"
    if text and not (re.fullmatch(form, text) and text.isprintable()):
        raise BadInputError(
            f"--site-url {text!r} is not a web address.",
            fix="Write it whole, as in https://docs.example.org/library/.",
        )
    return str(Url.parse(text)).rstrip("/") + "/" if text else ""


def _files(site: DeploySiteOptions) -> dict[str, source.File]:
    if (folder := site.folder) is None:
        raise BadInputError("deploy-docs needs folder.", fix="Name the built site with --folder.")
    found = source.scan(folder)
    # A copy of a deployed site has one, and it describes that other place.
    found.pop(state.FILE_NAME, None)
    if private := private_files.among(found, folder, site.allow_files):
        report.warning(
            f"Left out, since such files hold secrets: {some(private, 10)}. To deploy one, "
            "name it with --allow-files."
        )
    for path in private:
        del found[path]
    if all(path.startswith(".") for path in found):
        raise BadInputError(f"{folder} is empty: it has no file to deploy.", fix=source.FIX)
    return found


def read(
    site: DeploySiteOptions,
    task: TaskOptions,
    versions: SiteVersionOptions,
    previews: PreviewOptions,
    event: github.Event | None,
) -> Deployment:
    if previews.preview == 0:
        raise BadInputError("--preview 0 is not a pull request.", fix="Give its number.")
    if not versions.versions_file or not previews.preview_folder:
        raise BadInputError(
            "--versions-file and --preview-folder cannot be the site's root.",
            fix="Give each a name, or leave it out.",
        )
    closed = bool(
        previews.preview
        and event
        and event.pull_request_number == previews.preview
        and event.action == "closed"
    )
    remove = task.remove or closed
    version = ""
    if versions.version and not previews.preview and (remove or site.folder):
        auto = versions.version.lower() == "auto"
        version = naming.folder_name(naming.current_ref(event) if auto else versions.version)
    aliases = tuple(naming.folder_name(name) for name in versions.aliases if name.lower() != "none")
    for name in (version, *aliases):
        if name in (previews.preview_folder, versions.versions_file, "CNAME"):
            raise BadInputError(
                f"{name!r} cannot be a version or an alias: the site uses that name.",
                fix="Choose another name.",
            )
    site_url = _site_url(site.site_url)
    files = {} if remove or (task.sweep and site.folder is None) else _files(site)
    return Deployment(
        site, task, versions, previews, event, files, remove, version, aliases, site_url
    )
