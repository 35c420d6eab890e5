"""What an index lacks of a batch, and why it could not take it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from torchship.publish.index import catalog, old_pages, pages
from torchship.publish.index.catalog import ANY_VARIANT, Entry, IndexCatalog
from torchship.publish.index.stores import Store
from torchship.publish.index.update import OTHER_BYTES_FIX, IndexUpdater

UNLISTED = (
    "exists with other bytes, and is not listed. Delete it if an interrupted run left it. "
    "Otherwise give the wheel a new version or a build tag."
)


def _foreign_pages(index: IndexUpdater, before: IndexCatalog, after: IndexCatalog) -> Iterator[str]:
    # Earlier releases wrote fewer pages for a wheel that serves every variant.
    surely = {path: e for path, e in before.entries.items() if e.variant != ANY_VARIANT}
    new = pages.paths(after) - (
        pages.paths(replace(before, entries=surely)) if before.entries else set()
    )
    found = {path: page for path, page in index.read_pages(sorted(new)).items() if page}
    for path, page in found.items():
        if old_pages.MARK.encode() not in page.data:
            if not after.taken_over:
                yield (
                    f"{index.store}/{path} was not made by publish-index. Give --to a folder of "
                    "the index's own, or pass --take-over to add to the pages that are there."
                )
        # Read only now, because another publisher may have made both since the first look.
        elif path == pages.NAME and index.read().stored is None:
            yield f"{index.store} has pages, and has lost {catalog.PATH}. Restore that file."


def _is_served(store: Store, listed: Entry, entry: Entry) -> bool:
    """Whether the listed file is there.

    A link is known to work only if this run found the file there.
    """
    return listed.url == entry.url if listed.url else all(map(store.holds, listed.stored_paths))


def compare(index: IndexUpdater, asked: IndexCatalog, keep: int) -> tuple[list[str], list[str]]:
    """The paths to publish, among them those whose file is gone, and the problems."""
    before, entries = index.read().catalog, asked.entries
    after = before.joining(asked)
    too_old = after.past_keeping((each.project for each in entries.values()), keep)
    new, problems = [], []
    for path, entry in entries.items():
        listed = before.entries.get(path)
        if listed and listed.sha256 == entry.sha256 and _is_served(index.store, listed, entry):
            continue
        new.append(path)
        if listed and listed.sha256 != entry.sha256:
            problems.append(f"{path} is published with other bytes. {OTHER_BYTES_FIX}")
        elif path in too_old:
            problems.append(
                f"{path} is older than the newest {keep} nightlies, and would be pruned at once. "
                "Raise --keep-nightlies, or leave it out."
            )
        elif path in before.removing:
            problems.append(f"{path} is being pruned. {OTHER_BYTES_FIX}")
        elif not entry.url and index.store.sha256(path) not in (None, entry.sha256):
            problems.append(f"{index.store}/{path} {UNLISTED}")
    return new, [*problems, *_foreign_pages(index, before, after)]
