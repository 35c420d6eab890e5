"""publish-index."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from pathlib import Path

from torchship.core import report, s3, threads
from torchship.core.errors import BadInputError, RefusedError
from torchship.core.options import Outputs
from torchship.core.url import Url
from torchship.publish import batch as batches
from torchship.publish.batch import Batch
from torchship.publish.commands import IndexOptions, PlacingOptions, StoreOptions
from torchship.publish.index import catalog, pages, placing, stores
from torchship.publish.index.catalog import Entry, IndexCatalog
from torchship.publish.index.update import OTHER_BYTES_FIX, Index
from torchship.publish.progress import Progress

_CHOOSE_FIX = "Give them different local labels, or choose one with the matrix's `publish`."
_UNLISTED = (
    "exists with other bytes, and is not listed. Delete it if an interrupted run left it. "
    "Otherwise give the wheel a new version or a build tag."
)


def _keep_apart(to: str, wheels: Path) -> None:
    index = Path(os.path.realpath(os.path.expanduser(to)))
    if index.is_relative_to(wheels.resolve()):
        raise BadInputError(
            f"The index {to} would be inside the folder of wheels.",
            fix="Give --to a folder outside --packages-dir, which is never changed.",
        )


def _place(batch: Batch, options: PlacingOptions) -> tuple[dict[str, Entry], Progress]:
    entries = {each.path: placing.entry(batch, each, options) for each in batch.packages}
    placed = batch.one_each(
        ((entries[each.path].path, each) for each in batch.packages), _CHOOSE_FIX
    )
    for path, package in placed.items():
        if not catalog.is_wheel_path(path):
            batch.blame(package, ["its name has characters that no wheel's name may have."])
    progress = Progress(placed, batch.waived)
    return {path: entries[each.path] for path, each in placed.items()}, progress


def _foreign_pages(index: Index, before: IndexCatalog, after: IndexCatalog) -> Iterator[str]:
    new = pages.paths(after) - (pages.paths(before) if before.entries else set())
    found = {path: page for path, page in index.read_pages(sorted(new)).items() if page}
    for path, page in found.items():
        if pages.MARK.encode() not in page.data:
            yield (
                f"{index.store}/{path} was not made by publish-index, and would be replaced. "
                "Give --to a folder of the index's own."
            )
        # Read only now, because another publisher may have made both since the first look.
        elif path == pages.NAME and index.read().stored is None:
            yield f"{index.store} has pages, and has lost {catalog.PATH}. Restore that file."


def _compare(
    batch: Batch, index: Index, entries: Mapping[str, Entry], progress: Progress, keep: int
) -> None:
    before = index.read().catalog
    after = before.adding(entries.values())
    too_old = after.past_keeping((each.project for each in entries.values()), keep)
    for path, entry in entries.items():
        listed = before.entries.get(path)
        if listed and listed.sha256 == entry.sha256:
            progress.states[path] = "skipped"
        elif listed:
            batch.problems.append(f"{path} is published with other bytes. {OTHER_BYTES_FIX}")
        elif path in too_old:
            batch.problems.append(
                f"{path} is older than the newest {keep} nightlies, and would be pruned at once. "
                "Raise --keep-nightlies, or leave it out."
            )
        elif path in before.removing:
            batch.problems.append(f"{path} is being pruned. {OTHER_BYTES_FIX}")
        elif index.store.sha256(path) not in (None, entry.sha256):
            batch.problems.append(f"{index.store}/{path} {_UNLISTED}")
    batch.problems += _foreign_pages(index, before, after)


def _publish(
    index: Index, entries: Mapping[str, Entry], progress: Progress, keep: int
) -> list[str]:
    store, new = index.store, progress.names("unsent")

    def put(path: str) -> None:
        entry, package = entries[path], progress.packages[path]
        for place, content, sha256 in (
            (path, package.path, entry.sha256),
            (f"{path}.metadata", package.metadata, entry.metadata_sha256),
        ):
            report.progress(place)
            store.add(place, content, sha256)
            if store.sha256(place) != sha256:
                raise RefusedError(f"{store}/{place} {_UNLISTED}")

    with report.stage("Storing the wheels"):
        threads.each(put, new, workers=store.workers)
    with report.stage("Updating the pages"):
        projects = {each.project for each in entries.values()}
        pruned = index.add([entries[path] for path in new], projects, keep)
        index.settle()
    progress.states.update(dict.fromkeys(new, "published"))
    return pruned


def _base_address(options: StoreOptions) -> str:
    if options.base_url:
        return str(Url.parse(options.base_url)).rstrip("/")
    if s3.is_address(options.to):
        return options.to.rstrip("/")
    return Path(options.to).expanduser().absolute().as_uri()


def publish_index(options: IndexOptions) -> Outputs:
    index = Index(stores.open_store(options.store))
    base = _base_address(options.store)
    dry_run, keep = options.batch.dry_run, options.placing.keep_nightlies
    if not s3.is_address(options.store.to):
        _keep_apart(options.store.to, batches.folder_of(options.batch))
    with report.stage("Checking the wheels"):
        batch = batches.collect(options.batch, sources=False)
        entries, progress = _place(batch, options.placing)
    # A run that will write nothing must not even make the folder.
    with nullcontext() if dry_run or batch.problems else index.store.turn():
        _compare(batch, index, entries, progress, keep)
        batch.raise_for_problems()
        pruned = []
        if not dry_run:
            with progress.shown_on_failure():
                pruned = _publish(index, entries, progress, keep)
    dry = f"Every check passed for {index.store}. A dry run sends nothing."
    progress.show(dry if dry_run else f"Published to {index.store}")
    if pruned:
        report.info(f"Pruned {len(pruned)} of the older nightlies' wheels")
    folders = {each.folder for each in pages.listings(IndexCatalog(entries))}
    addresses = [f"{base}/{folder}" for folder in sorted(folders)]
    for address in addresses:
        report.show(f"Index: {address}")
    return {**progress.outputs(), "pruned": pruned, "index-urls": addresses}
