"""publish-index."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from torchship.core import report, s3, threads
from torchship.core.errors import BadInputError, RefusedError
from torchship.core.options import Outputs
from torchship.core.url import Url
from torchship.publish import batch as batches
from torchship.publish.batch import Batch
from torchship.publish.index import comparing, links, pages, placing, stores, taking_over
from torchship.publish.index.branch_store import BranchStore
from torchship.publish.index.catalog import Entry, IndexCatalog
from torchship.publish.index.commands import IndexOptions
from torchship.publish.index.stores import Store
from torchship.publish.index.update import IndexUpdater
from torchship.publish.package import Package
from torchship.publish.progress import Progress


class _Outcome(NamedTuple):
    """`old` has the paths of other tools' pages that the index shares."""

    pruned: list[str]
    taken_over: list[str]
    old: set[str]


def _keep_apart(to: str, wheels: Path) -> None:
    index = Path(os.path.realpath(os.path.expanduser(to)))
    if index.is_relative_to(wheels.resolve()):
        raise BadInputError(
            f"The index {to} would be inside the folder of wheels.",
            fix="Give --to a folder outside --packages-dir, which is never changed.",
        )


def _open(options: IndexOptions) -> Store:
    to = options.store.to
    if options.remote.repository or options.remote.given("branch"):
        return BranchStore(to, options.remote, options.push)
    store = stores.open_store(options.store)
    if not (s3.is_address(to) or options.links.adopt):
        _keep_apart(to, batches.folder_of(options.batch))
    return store


def _store_files(store: Store, entries: Sequence[Entry], packages: Mapping[str, Package]) -> None:
    def put(entry: Entry) -> None:
        package = packages[entry.path]
        contents: list[tuple[Path | bytes, str]] = [
            (package.path, entry.sha256),
            (package.metadata, entry.metadata_sha256),
        ]
        for place, (content, sha256) in zip(entry.stored_paths, contents, strict=False):
            report.progress(place)
            store.add(place, content, sha256)
            if store.sha256(place) != sha256:
                raise RefusedError(f"{store}/{place} {comparing.UNLISTED}")

    if stored := [entry for entry in entries if not entry.url]:
        with report.stage("Storing the wheels"):
            threads.each(put, stored, workers=store.workers)


def _publish(
    index: IndexUpdater,
    batch: Batch,
    progress: Progress[Entry],
    packages: Mapping[str, Package],
    options: IndexOptions,
) -> _Outcome:
    """Add the files to the index."""
    entries, keep, dry_run = (
        progress.packages,
        options.placing.keep_nightlies,
        options.batch.dry_run,
    )
    layout = frozenset(options.store.layout)
    asked = IndexCatalog(entries, layout=layout, taken_over=options.store.take_over)
    with ExitStack() as once_checked:

        def work(write: bool) -> _Outcome:
            once_checked.close()
            new, problems = comparing.compare(index, asked, keep)
            before, added = index.read().catalog, {path: entries[path] for path in new}
            after = before.joining(asked)
            old = taking_over.find(index, after)
            unlisted = {path: added[path] for path in new if path not in before.entries}
            batch.problems += [*problems, *taking_over.problems(index.store, after, unlisted, old)]
            batch.raise_for_problems()
            outcome = _Outcome([], taking_over.announce(after, added, old), set(old))
            progress.states = {path: "unsent" if path in new else "skipped" for path in entries}
            if not write:
                return outcome
            once_checked.enter_context(progress.shown_on_failure())
            _store_files(index.store, list(added.values()), packages)
            with report.stage("Updating the pages"):
                projects = {each.project for each in entries.values()}
                pruned = index.add(replace(asked, entries=added), projects, keep)
                index.settle()
            return outcome._replace(pruned=pruned)

        outcome = index.store.visit(work, dry_run=dry_run or bool(batch.problems))
    if dry_run:
        return outcome._replace(pruned=[])
    progress.states.update(dict.fromkeys(progress.names("unsent"), "published"))
    return outcome


def _from_folder(
    options: IndexOptions, store: Store
) -> tuple[Batch, dict[str, Entry], dict[str, Package]]:
    with report.stage("Checking the wheels"):
        batch = batches.collect(options.batch)
        entries, packages = placing.place(batch, options.placing)
    if (tag := options.links.release) and entries:
        with report.stage("Checking the release"):
            releases = links.open_releases(options.links, options.remote.repository)
            entries = links.link(releases, tag, batch, entries, dry_run=options.batch.dry_run)
    elif isinstance(store, BranchStore):
        store.check_sizes({path: entry.size for path, entry in entries.items()})
    return batch, entries, packages


def _from_releases(options: IndexOptions, index: IndexUpdater) -> links.Adoption:
    with report.stage("Checking the releases' assets"):
        releases = links.open_releases(options.links, options.remote.repository)
        known = index.store.visit(lambda _: index.read().catalog, dry_run=True)
        return links.adopt(releases, options.links.adopt, known, options.batch, options.placing)


def _addresses(base: str, entries: Mapping[str, Entry]) -> Outputs:
    if not base:
        report.notice("It is not known where this branch is served. Say so with --base-url.")
        return {"index-urls": [], "url": ""}
    folders = {each.folder for each in pages.listings(IndexCatalog(entries), usual=())}
    addresses = [f"{base}/{folder}" for folder in sorted(folders)]
    for address in addresses:
        report.show(f"Index: {address}")
    return {"index-urls": addresses, "url": f"{base}/" if base.startswith("http") else ""}


def publish_index(options: IndexOptions) -> Outputs:
    index = IndexUpdater(_open(options))
    base = str(Url.parse(options.store.base_url)).rstrip("/")
    dry_run = options.batch.dry_run
    outputs: Outputs = {}
    packages: dict[str, Package] = {}
    if options.links.adopt:
        adoption = _from_releases(options, index)
        batch, entries = Batch(Path(), waived=adoption.waived), adoption.entries
        outputs["left-out"] = adoption.left_out
    else:
        batch, entries, packages = _from_folder(options, index.store)
    progress = Progress(entries, batch.waived)
    pruned, taken_over, old = _publish(index, batch, progress, packages, options)
    dry = f"Every check passed for {index.store}. A dry run sends nothing."
    progress.show(dry if dry_run else f"Published to {index.store}")
    if pruned:
        report.info(f"Pruned {len(pruned)} of the older nightlies' wheels")
    outputs |= _addresses(base or index.store.address(), entries)
    if pages.NAME in old:
        # The root's page is then no landing page.
        outputs["url"] = ""
    return {**progress.outputs(), "pruned": pruned, "taken-over": taken_over, **outputs}
