"""The options of deploy-docs and deploy-pages."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from torchship.branch.options import PushOptions, RemoteOptions
from torchship.branch.paths import SitePath
from torchship.core.options import Command, Options, github_token_option, group, option
from torchship.core.s3 import S3Options
from torchship.core.values import Split


@dataclass(frozen=True, kw_only=True)
class DeploySiteOptions(Options):
    TITLE = "The site"

    folder: Path | None = option(
        None, help="The built site. Needed except with `remove` or `sweep`.", common=True
    )
    target_folder: SitePath = option(
        SitePath(),
        help="Where on the branch or in the bucket the site goes. Versions and previews go "
        "inside it.",
        default_text="the root",
        common=True,
    )
    clean: bool = option(
        True, help="Delete files in the site's folder that are no longer part of the site."
    )
    clean_exclude: tuple[str, ...] = option(
        (),
        help="Globs of files and folders that `clean` must not delete.",
        split=Split.LINES,
        metavar="GLOB",
    )
    allow_files: tuple[str, ...] = option(
        (),
        help="Globs of files to deploy though their kind holds secrets, such as `.env`.",
        split=Split.LINES,
        metavar="GLOB",
    )
    site_url: str = option(
        "",
        help="The public address of the branch's or the bucket's root.",
        default_text="the last one given, else that of `CNAME`, GitHub Pages or the bucket",
    )


@dataclass(frozen=True, kw_only=True)
class TaskOptions(Options):
    TITLE = "What to do"
    CONFIG = "none"

    remove: bool = option(False, help="Remove the preview, the version or else the target folder.")
    sweep: bool = option(False, help="Remove expired previews.")
    dry_run: bool = option(
        False, help="Check everything and say what would change, but change nothing.", common=True
    )
    waive: tuple[Literal["front-page"], ...] = option(
        (),
        help="Deploy even if that removes the live site's `index.html`.",
        metavar="NAME",
    )
    force: bool = option(
        False,
        help="Has no effect: no deploy overwrites another. Accepted for workflows that pass it.",
    )


@dataclass(frozen=True, kw_only=True)
class SiteVersionOptions(Options):
    TITLE = "Versions"

    version: str = option(
        "",
        help="Deploy as this version, in a folder of that name. `auto` takes the tag or branch.",
        common=True,
    )
    aliases: tuple[str, ...] = option(
        ("stable", "latest"),
        help="`stable` and `latest` follow version order. Any other name becomes a copy of this "
        "version. `none` makes no alias.",
        metavar="NAME",
    )
    versions_file: SitePath = option(
        SitePath("versions.json"), help="The version list, inside `target-folder`."
    )
    redirect: bool | None = option(
        None,
        help="Write an `index.html` that redirects to `stable`, else `latest`, else the first "
        "version.",
        default_text="unless another page is there",
    )


@dataclass(frozen=True, kw_only=True)
class PreviewOptions(Options):
    TITLE = "Previews"

    preview: int | None = option(
        None,
        help="Deploy as the preview of this pull request. When the event is its closing, remove "
        "the preview.",
        config="none",
        common=True,
    )
    preview_folder: SitePath = option(
        SitePath("pr-preview"), help="The folder of previews on a branch, inside `target-folder`."
    )
    retention_days: int = option(
        14, help="How long a preview is kept. `0` keeps it until it is removed."
    )
    comment: bool = option(True, help="Keep one comment on the pull request up to date.")
    allow_forks: bool = option(
        False,
        help="Deploy for a pull request from a fork too. Its pages then run on your domain.",
        config="none",
    )


@dataclass(frozen=True, kw_only=True)
class BucketOptions(Options):
    TITLE = "S3"

    bucket: str = option(
        "",
        help="Deploy to S3 in place of a branch: `s3://bucket/prefix`. For previews, a bare "
        "bucket name gets the prefix `owner/name`.",
    )
    s3: S3Options = group(S3Options)


@dataclass(frozen=True, kw_only=True)
class DeployOptions(Options):
    site: DeploySiteOptions = group(DeploySiteOptions)
    task: TaskOptions = group(TaskOptions)
    versions: SiteVersionOptions = group(SiteVersionOptions)
    previews: PreviewOptions = group(PreviewOptions)
    remote: RemoteOptions = group(RemoteOptions)
    push: PushOptions = group(PushOptions)
    storage: BucketOptions = group(BucketOptions)


@dataclass(frozen=True, kw_only=True)
class PagesOptions(Options):
    CONFIG = "none"

    artifact_id: int = option(help="The artifact of this run that upload-pages-artifact made.")
    commit: str = option(
        help="The commit of the site's branch. Pages may skip a commit that it has deployed before."
    )
    site: DeploySiteOptions = group(
        DeploySiteOptions,
        only=("folder", "allow_files"),
        folder={
            "help": "What the artifact was made from. A file there that holds secrets stops the "
            "deploy.",
            "config": "none",
            "common": False,
        },
        allow_files={"config": "none"},
    )
    wait: int = option(600, help="How many seconds Pages may take to serve the site.")
    github_token: str = github_token_option("", help="The job's token.")


COMMANDS = (
    Command(
        name="deploy-docs",
        summary="Deploy a site, a version of it or a preview to a git branch or S3.",
        options=DeployOptions,
        function="torchship.site.deploy:deploy_docs",
        lock="publish",
        outputs={
            "deployment-status": "`success`, `failed`, or `skipped` when nothing was sent.",
            "url": "The address of what was deployed, when it is known.",
            "target-folder": "Its folder on the branch or in the bucket.",
            "commit": "The branch's commit afterwards.",
            "changed-pages": "For a preview, the pages that differ from the site's, as JSON.",
            "removed": "The folders that were removed, as JSON.",
        },
    ),
    Command(
        name="deploy-pages",
        summary="Have GitHub Pages serve an artifact that holds a branch's docs and index.",
        options=PagesOptions,
        function="torchship.site.to_pages:deploy_pages",
        lock="publish",
        outputs={"url": "The site's address."},
        plumbing=True,
    ),
)
