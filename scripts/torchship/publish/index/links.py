"""Entries whose files stay in GitHub Releases."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from torchship.core import files, github, report
from torchship.core.errors import BadInputError, NoMatchError, RefusedError
from torchship.model.versions import channel_of_version
from torchship.publish import batch as batches
from torchship.publish.batch import Batch
from torchship.publish.commands import BatchOptions
from torchship.publish.index import catalog, placing
from torchship.publish.index.catalog import Entry, IndexCatalog
from torchship.publish.index.commands import LinkOptions, PlacingOptions
from torchship.publish.release import tags
from torchship.publish.release.api import Asset, Release, Releases


def open_releases(options: LinkOptions, index_repository: str) -> Releases:
    named = options.release_repository or ("" if github.event() else index_repository)
    releases = Releases(named, options.api)
    if releases.is_private:
        raise RefusedError(
            f"{releases.name} is private, and pip and uv cannot download its release assets.",
            fix="Store the files in the index, or release them in a public repository.",
        )
    return releases


def _linked(entry: Entry, asset: Asset) -> Entry:
    if not catalog.is_link(asset.browser_download_url):
        raise RefusedError(f"GitHub gave no usable address for {asset.name}.", fix="Run again.")
    return replace(entry, url=asset.browser_download_url)


def link(
    releases: Releases, tag: str, batch: Batch, entries: Mapping[str, Entry], *, dry_run: bool
) -> dict[str, Entry]:
    """Each entry with the address of its asset, which must be public and have its bytes."""
    tag = tags.choose(releases, tag, batch.packages)
    release = releases.published(tag)
    assets = releases.assets(release) if release else {}
    linked, missing = {}, []
    for path, entry in entries.items():
        asset = assets.get(entry.filename)
        if not (asset and asset.is_whole):
            missing.append(entry.filename)
            linked[path] = replace(entry, url=releases.download_url(tag, entry.filename))
            continue
        if not releases.has_bytes(asset, entry):
            batch.problems.append(
                f"{entry.filename} is in the release {tag} with other bytes. To list that file, "
                f"run with --adopt {tag}."
            )
        linked[path] = _linked(entry, asset)
    if missing and dry_run:
        count = report.counted(len(missing), "file")
        report.notice(f"No published release {tag} has {count} yet, so no link to them is checked.")
    elif missing:
        batch.problems += [
            f"{name} is in no published release {tag} of {releases.name}. Run publish-release "
            "first, without --draft."
            for name in missing
        ]
    return linked


@dataclass
class Adoption:
    entries: dict[str, Entry] = field(default_factory=dict)
    waived: dict[str, tuple[str, ...]] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)


def _named_releases(releases: Releases, wanted: tuple[str, ...]) -> Iterator[Release]:
    if wanted == ("all",):
        yield from sorted((r for r in releases.all() if not r.draft), key=lambda each: each.id)
        return
    for tag in wanted:
        if (release := releases.published(tag)) is None:
            raise NoMatchError(
                f"{releases.name} has no published release {tag}.", fix="Check --adopt."
            )
        yield release


def _inspect(
    releases: Releases, asset: Asset, choice: BatchOptions, options: PlacingOptions, into: Adoption
) -> list[Entry]:
    """Download, audit and place one asset. All at once, they might not fit on the disk."""
    with files.scratch("asset") as folder:
        files.require_space(folder, asset.size, f"Adopting {asset.name}")
        releases.download(asset, folder / Path(asset.name).name)
        try:
            batch = batches.collect(replace(choice, packages_dir=folder))
        except NoMatchError:
            report.info(f"{asset.name} is not among the chosen files")
            return []
        for package in batch.packages:
            # The run that adopts a file says nothing of the occasion that it was built for.
            channel = options.channel or channel_of_version(package.version)
            options = replace(options, channel=channel)
        entries, _ = placing.place(batch, options)
    if batch.problems:
        report.warning(f"{asset.name} is left out. {' '.join(batch.problems)}")
        into.left_out.append(asset.name)
        return []
    into.waived |= batch.waived
    return list(entries.values())


def adopt(
    releases: Releases,
    wanted: tuple[str, ...],
    known: IndexCatalog,
    choice: BatchOptions,
    options: PlacingOptions,
) -> Adoption:
    """Entries for the packages of existing releases.

    What the index already lists is not downloaded again.
    """
    if choice.matrix:
        raise BadInputError("--adopt takes no plan.", fix="Leave out --matrix.")
    by_hash = {(each.filename, each.sha256): each for each in known.entries.values()}
    by_link = {(each.url, each.size): each for each in known.entries.values()}
    adoption = Adoption()
    for release in _named_releases(releases, wanted):
        for asset in releases.assets(release).values():
            if not (asset.is_whole and asset.is_package):
                continue
            listed = by_hash.get((asset.name, asset.sha256))
            if not asset.sha256:
                listed = by_link.get((asset.browser_download_url, asset.size))
            found = [listed] if listed else _inspect(releases, asset, choice, options, adoption)
            for entry in found:
                first = adoption.entries.setdefault(entry.path, _linked(entry, asset))
                if first.sha256 != entry.sha256:
                    report.warning(
                        f"{asset.name} of {release.tag_name} is left out, since an earlier "
                        "release has other bytes under that name."
                    )
                    adoption.left_out.append(asset.name)
    if not adoption.entries:
        raise (RefusedError if adoption.left_out else NoMatchError)(
            f"Those releases of {releases.name} have no package to list.",
            fix="See what was left out above, and check --adopt, --variant and --torch-version.",
        )
    return adoption
