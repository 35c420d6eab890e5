"""The options of publish-index."""

from __future__ import annotations

from dataclasses import dataclass

from torchship.branch.options import PushOptions, RemoteOptions
from torchship.core.options import Command, Options, group, option
from torchship.core.s3 import S3Options
from torchship.model.cell import Channel, Variant
from torchship.publish.commands import OUTPUTS, BatchOptions
from torchship.publish.index.layout import PageTemplate
from torchship.publish.release.commands import ApiOptions

_GITHUB_TOKEN = {
    "help": "The job's token. It reads releases, and pushes to no other server than the "
    "workflow's own."
}


@dataclass(frozen=True, kw_only=True)
class StoreOptions(Options):
    TITLE = "The index"

    to: str = option(
        help="The index: a folder, `s3://BUCKET/FOLDER`, or a folder of `branch`.",
        metavar="DIR|s3://...",
        common=True,
    )
    base_url: str = option(
        "",
        help="Where the index is served, for the addresses that are printed.",
        metavar="URL",
        common=True,
    )
    directory_keys: bool = option(
        False,
        help="In a bucket, store each page as `FOLDER/` too. Use this for hosts that do not serve "
        "`FOLDER/index.html` at that address, such as R2 and S3's plain endpoint.",
    )
    layout: tuple[PageTemplate, ...] = option(
        (),
        help="More pages that list the files, as templates: folders that end in `{project}/`, or "
        "`.html` pages for pip's `-f`. The index remembers them.",
        metavar="TEMPLATE",
    )
    take_over: bool = option(
        False,
        help="Add to the pages that another tool wrote there, and keep all that they have. The "
        "index remembers it.",
    )
    s3: S3Options = group(S3Options)


@dataclass(frozen=True, kw_only=True)
class PlacingOptions(Options):
    TITLE = "Channels and variants"

    channel: Channel | None = option(
        None,
        help="The part of the index that gets the wheels.",
        default_text="from each wheel's version and the torch it was built against",
        common=True,
    )
    default_variant: Variant | None = option(
        None, help="The variant of compiled wheels that have no local label and no build record."
    )
    keep_nightlies: int = option(
        60, help="How many nightly versions of a project each variant keeps; 0 keeps all."
    )


@dataclass(frozen=True, kw_only=True)
class LinkOptions(Options):
    TITLE = "Files that stay in GitHub Releases"

    release: str = option(
        "",
        help="Store no file, and link to the assets of this tag's release. `auto` finds the tag "
        "as publish-release does.",
        metavar="TAG",
        common=True,
    )
    adopt: tuple[str, ...] = option(
        (),
        help="Add the packages of these tags' existing releases to the index as links, or those "
        "of `all` releases. `packages-dir` is not read.",
        config="none",
        metavar="TAG",
    )
    release_repository: str = option(
        "",
        help="The repository that has the releases, as `owner/name`.",
        default_text="the workflow's repository, else `repository`, else the checkout's `origin`",
    )
    api: ApiOptions = group(ApiOptions, github_token=_GITHUB_TOKEN)


@dataclass(frozen=True, kw_only=True)
class IndexOptions(Options):
    batch: BatchOptions = group(BatchOptions)
    store: StoreOptions = group(StoreOptions)
    placing: PlacingOptions = group(PlacingOptions)
    remote: RemoteOptions = group(
        RemoteOptions,
        branch={
            "help": "Keep the index on this git branch. It is made if needed.",
            "default_text": "`gh-pages` with `repository`, and otherwise none",
        },
        github_token=_GITHUB_TOKEN,
    )
    push: PushOptions = group(
        PushOptions,
        without=("single_commit", "tag"),
        commit_message={"default_text": "which folder was updated"},
    )
    links: LinkOptions = group(LinkOptions)


COMMANDS = (
    Command(
        name="publish-index",
        summary="Add packages to an index with one folder per variant: in a folder, a bucket or "
        "a git branch.",
        options=IndexOptions,
        function="torchship.publish.index.run:publish_index",
        outputs={
            **OUTPUTS,
            "pruned": "The old nightlies that were removed, as JSON.",
            "taken-over": "Another tool's pages that this run is the first to add to, as JSON.",
            "index-urls": "The addresses to install these wheels from, as JSON.",
            "url": "The address of the landing page, when it is on the web and known.",
            "left-out": "With `adopt`, the assets that could not be listed, as JSON.",
        },
        lock="publish",
    ),
)
