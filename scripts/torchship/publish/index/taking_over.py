"""What stands in the way of a layout, and which old pages a run adds to."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import unquote, urldefrag

from torchship.core import report
from torchship.publish.index import old_pages, pages
from torchship.publish.index.catalog import Entry, IndexCatalog
from torchship.publish.index.stores import FolderStore, Store
from torchship.publish.index.update import OTHER_BYTES_FIX, IndexUpdater


def find(index: IndexUpdater, after: IndexCatalog) -> dict[str, bytes]:
    """Another tool's pages among those that the index needs, by path."""
    return index.read_old_pages(sorted(pages.paths(after))) if after.taken_over else {}


def _is_same(store: Store, entry: Entry, address: str) -> bool:
    url, fragment = urldefrag(address)
    if fragment.startswith("sha256="):
        # Pruning would delete the file that the old link may lead to.
        at_risk = entry.prunable and store.holds(entry.path)
        return fragment.lower() == f"sha256={entry.sha256}" and not at_risk
    return unquote(url) == unquote(entry.url)


def _name_problems(
    store: Store, path: str, entries: Sequence[Entry], new: Mapping[str, Entry], old: bytes
) -> Iterator[str]:
    """An installer tells the files of a page apart by their names alone."""
    theirs = {old_pages.name_at(address): address for address in old_pages.addresses(old)}
    by_name: dict[str, Entry] = {}
    for entry in entries:
        if (first := by_name.setdefault(entry.filename, entry)).sha256 != entry.sha256:
            yield (
                f"{path} would list both {first.path} and {entry.path}. Give them different local "
                "labels, or put {variant} in the layout."
            )
        address = theirs.get(entry.filename)
        if address and entry.path in new and not _is_same(store, entry, address):
            yield (
                f"{store}/{path} already links a file named {entry.filename}, which is not known "
                f"to have the same bytes. Leave it out. Or: {OTHER_BYTES_FIX}"
            )


def _hidden_listings(store: FolderStore, after: IndexCatalog) -> Iterator[str]:
    """A server may list a folder that has no page, and would stop once it has one."""
    ours = {entry.path for entry in after.entries.values()}
    for path in sorted(pages.paths(after)):
        folder = path.removesuffix(pages.NAME)
        if folder != path and not store.holds(path) and store.packages_in(folder) - ours:
            yield (
                f"{store}/{folder} has packages and no page, so a new page would hide them. Save "
                f"the server's listing of that folder as {pages.NAME}, and pass --take-over."
            )


def problems(
    store: Store, after: IndexCatalog, new: Mapping[str, Entry], old: Mapping[str, bytes]
) -> Iterator[str]:
    if not after.has_own_form:
        return
    for path, page in old.items():
        if obstacle := old_pages.obstacle(page):
            yield f"{store}/{path} {obstacle}"
    for path, entries in pages.files_by_page(after).items():
        yield from _name_problems(store, path, entries, new, old.get(path, b""))
    if isinstance(store, FolderStore):
        yield from _hidden_listings(store, after)


def announce(after: IndexCatalog, new: Mapping[str, Entry], old: Mapping[str, bytes]) -> list[str]:
    """Show the layout's pages that get files, and return the old pages that are taken over."""
    listed = pages.in_layout(after)
    for path, entries in sorted(listed.items()):
        if count := sum(each.path in new for each in entries):
            report.show(f"Page: {path} gets {report.counted(count, 'file')}")
    placed = {each.path for entries in listed.values() for each in entries}
    for path, entry in new.items():
        if after.layout and entry.is_wheel and path not in placed:
            report.warning(f"{path} is on no page of the layout, since it lacks a field of each.")
    taken = [path for path, page in old.items() if not old_pages.is_taken_over(page)]
    for path in taken:
        kept = report.counted(len(old_pages.addresses(old[path])), "link")
        report.show(f"Taking over: {path}, which keeps its {kept}")
    if taken:
        report.notice(
            "The old links are not in the catalog, so doctor does not offer their wheels, and "
            "missing-from may plan them again."
        )
    return taken
