"""Changes an index in an order that is safe to kill, and safe beside other publishers.

Wheels go up, then the catalog names them, then the pages follow the catalog, and only then
are pruned files deleted. Whoever runs next finishes what a killed run left.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from torchship.core import retry, threads
from torchship.core.errors import RefusedError, RemoteError
from torchship.core.s3 import Content
from torchship.publish.index import catalog, old_pages, pages
from torchship.publish.index.catalog import IndexCatalog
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

    def _old_page(self, path: str, current: Mapping[str, Content | None]) -> bytes:
        """Another tool's page at any of this page's places, or nothing."""
        found = (current[place] for place in self.store.page_paths(path))
        return next((each.data for each in found if each and old_pages.is_old(each.data)), b"")

    def _read_places(self, paths: Sequence[str]) -> dict[str, Content | None]:
        return self.read_pages([place for path in paths for place in self.store.page_paths(path)])

    def read_old_pages(self, paths: Sequence[str]) -> dict[str, bytes]:
        current = self._read_places(paths)
        return {path: page for path in paths if (page := self._old_page(path, current))}

    def add(self, new: IndexCatalog, projects: set[str], keep: int) -> list[str]:
        """Enter wheels that are in place, prune these projects, and return the pruned paths."""
        pruned: set[str] = set()

        def edit(before: IndexCatalog) -> IndexCatalog:
            for entry in new.entries.values():
                if before.entries.get(entry.path, entry).sha256 != entry.sha256:
                    raise RefusedError(
                        f"{entry.path} was published meanwhile, with other bytes.",
                        fix=OTHER_BYTES_FIX,
                    )
            # What another publisher is deleting stays unlisted.
            fresh = {p: each for p, each in new.entries.items() if p not in before.removing}
            added = before.joining(replace(new, entries=fresh))
            old = added.past_keeping(projects, keep)
            pruned.update(old)
            if not old:
                return added
            kept = replace(
                added, entries={p: each for p, each in added.entries.items() if p not in old}
            )
            gone = {place for path in old for place in added.entries[path].stored_paths}
            gone |= pages.paths(added) - pages.paths(kept)
            return replace(kept, removing=before.removing | gone)

        self._change(edit)
        return sorted(pruned)

    def _write_pages(self, seen: Snapshot) -> bool:
        """Whether the pages now match this catalog, and it is still the newest."""
        made = pages.render(seen.catalog)
        shared = seen.catalog.has_own_form
        # An old page outlives the last of our links on it.
        emptied = [p for p in seen.catalog.removing - made.keys() if shared and p.endswith(".html")]
        current = self._read_places([*made, *emptied])
        wanted = {}
        for path in (*made, *emptied):
            for place in self.store.page_paths(path):
                there = current[place]
                old = there.data if there and old_pages.is_old(there.data) else b""
                if shared and (old := old or self._old_page(path, current)):
                    links = made[path].links if path in made else {}
                    wanted[place] = old_pages.with_links(old, links)
                elif path in made:
                    wanted[place] = made[path].whole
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
        if seen.catalog.has_own_form:
            doomed -= self.read_old_pages([p for p in doomed if p.endswith(".html")]).keys()
        for pages_first in (True, False):
            self.store.delete(
                place
                for path in doomed
                if path.endswith(".html") == pages_first
                for place in self.store.page_paths(path)
            )
        self._change(lambda now: replace(now, removing=now.removing - done))
        if any(path.endswith(".html") for path in doomed):
            # Another publisher may have needed one of those pages again meanwhile.
            self.settle()
