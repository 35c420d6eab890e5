"""Changes an index in an order that is safe to kill, and safe beside other publishers.

Wheels go up, then the catalog names them, then the pages follow the catalog, and only then
are pruned files deleted. Whoever runs next finishes what a killed run left.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from torchship.core import retry, threads
from torchship.core.errors import RefusedError, RemoteError
from torchship.core.s3 import Content
from torchship.publish.index import catalog, pages
from torchship.publish.index.catalog import Entry, IndexCatalog
from torchship.publish.index.stores import Store

ROUNDS = 50
OTHER_BYTES_FIX = "Give the wheel a new version or a build tag."


@dataclass(frozen=True)
class Snapshot:
    catalog: IndexCatalog
    stored: Content | None


class IndexUpdater:
    """Reads and changes the index in a store."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._last = Snapshot(IndexCatalog(), None)

    def read(self) -> Snapshot:
        stored = self.store.read(catalog.PATH)
        if stored is None:
            return Snapshot(IndexCatalog(), None)
        parsed = self._last.catalog
        if self._last.stored is None or stored.data != self._last.stored.data:
            parsed = IndexCatalog.from_bytes(stored.data, f"{self.store}/{catalog.PATH}")
        self._last = Snapshot(parsed, stored)
        return self._last

    def _rounds(self) -> Iterator[None]:
        for attempt in range(1, ROUNDS + 1):
            yield
            time.sleep(retry.backoff(min(attempt, 4)) / 4)
        raise RemoteError(
            f"{self.store} refused {ROUNDS} writes in a row, as changed by another publisher.",
            fix="Run again; nothing is lost. If there is no other publisher, check that the "
            "service honours If-Match and that no cache stands in front of it.",
        )

    def _change(self, edit: Callable[[IndexCatalog], IndexCatalog]) -> None:
        for _ in self._rounds():
            seen = self.read()
            edited = edit(seen.catalog)
            if edited == seen.catalog:
                return
            data = edited.to_bytes()
            if self.store.replace(catalog.PATH, data, seen.stored):
                self._last = Snapshot(edited, Content(data, ""))
                return

    def read_pages(self, paths: Sequence[str]) -> dict[str, Content | None]:
        contents = threads.each(self.store.read, paths, workers=self.store.workers)
        return dict(zip(paths, contents, strict=True))

    def add(self, entries: Sequence[Entry], projects: set[str], keep: int) -> list[str]:
        """Enter wheels that are in place, prune these projects, and return the pruned paths."""
        pruned: set[str] = set()

        def edit(before: IndexCatalog) -> IndexCatalog:
            for entry in entries:
                if before.entries.get(entry.path, entry).sha256 != entry.sha256:
                    raise RefusedError(
                        f"{entry.path} was published meanwhile, with other bytes.",
                        fix=OTHER_BYTES_FIX,
                    )
            # What another publisher is deleting stays unlisted.
            added = before.adding(each for each in entries if each.path not in before.removing)
            old = added.past_keeping(projects, keep)
            pruned.update(old)
            if not old:
                return added
            kept = IndexCatalog(
                {path: each for path, each in added.entries.items() if path not in old}
            )
            gone = {place for path in old for place in added.entries[path].stored_paths}
            gone |= pages.paths(added) - pages.paths(kept)
            return IndexCatalog(kept.entries, before.removing | gone)

        self._change(edit)
        return sorted(pruned)

    def _write_pages(self, seen: Snapshot) -> bool:
        """Whether the pages now match this catalog, and it is still the newest."""
        wanted = {
            place: page
            for path, page in pages.render(seen.catalog).items()
            for place in self.store.page_paths(path)
        }
        current = self.read_pages(list(wanted))
        # Any page read so far was then made from this catalog or an older one. A newer page
        # fails the conditional write, so that no publisher ever unlists another's wheel.
        if self.read().stored != seen.stored:
            return False

        def write(path: str) -> bool:
            there = current[path]
            if there and there.data == wanted[path]:
                return True
            return self.store.replace(path, wanted[path], there)

        # The deepest first, because a page links only to what lies deeper.
        for depth in sorted({path.count("/") for path in wanted}, reverse=True):
            level = [path for path in wanted if path.count("/") == depth]
            if not all(threads.each(write, level, workers=self.store.workers)):
                return False
        return self.read().stored == seen.stored

    def settle(self) -> None:
        """Bring the pages in line with the catalog, then delete what was pruned."""
        for _ in self._rounds():
            seen = self.read()
            if self._write_pages(seen):
                break
        if not (done := seen.catalog.removing):
            return
        doomed = done - pages.paths(seen.catalog)
        for pages_first in (True, False):
            self.store.delete(
                place
                for path in doomed
                if path.endswith(".html") == pages_first
                for place in self.store.page_paths(path)
            )
        self._change(lambda now: IndexCatalog(now.entries, now.removing - done))
        if any(path.endswith(".html") for path in doomed):
            # Another publisher may have needed one of those pages again meanwhile.
            self.settle()
