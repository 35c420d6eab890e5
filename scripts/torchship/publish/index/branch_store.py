"""An index in a folder of a git branch. All of a run's changes are one commit."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path
from urllib.parse import quote

from torchship.branch import clone, limits, paths, pushing, remote
from torchship.branch.clone import Clone, Tip
from torchship.branch.contents import PROJECT_FILES, Contents
from torchship.branch.options import PushOptions, RemoteOptions
from torchship.branch.paths import SitePath
from torchship.branch.tree import Objects, Tree
from torchship.core import github, report, s3
from torchship.core.errors import BadInputError, RefusedError
from torchship.core.s3 import Content
from torchship.publish.index import catalog
from torchship.publish.index.catalog import IndexCatalog
from torchship.publish.index.stores import Result

_SYMLINK = "120000"
_LINKING = "attach them to a release with publish-release, and pass --release"


def _claim(branch: Contents, folder: str) -> None:
    """Record the folder as an index's, so that docs deploys keep out of it."""
    record, tree = branch.state, branch.tree
    if tree.get(paths.join(folder, catalog.PATH)):
        # An index that was made in a folder may have come here through deploy-docs.
        record.forget(folder)
        parent, _, name = folder.rpartition("/")
        if name in record.sites.get(parent, ()):
            record.sites[parent].remove(name)
    taken = {paths.join(site, name) for site, names in record.sites.items() for name in names}
    taken |= {*record.previews, *record.shared, *record.indexes - {folder}}
    others = [path for path in taken if paths.inside(folder, path)]
    others += [
        path for path in taken | record.sites.keys() if path == folder or paths.inside(path, folder)
    ]
    others += [name for name in PROJECT_FILES if name in tree.entries(folder)]
    if others:
        raise RefusedError(
            f"The index would share {folder or 'the root'} of {tree.store.clone.branch} with "
            f"{min(others) or 'the docs'}.",
            fix="Give --to a folder of the index's own, such as whl.",
        )
    record.indexes.add(folder)


class BranchStore:
    """A store in a git branch.

    Nothing is seen before the push, and a publisher who loses a race starts again.
    """

    workers = 1

    def __init__(self, to: str, options: RemoteOptions, push: PushOptions) -> None:
        if s3.is_address(to) or "://" in to:
            raise BadInputError(
                f"{to} cannot be a folder of a branch.",
                fix="Give --to a folder such as whl, or leave out --repository and --branch.",
            )
        self._folder = str(SitePath.parse(to))
        self._where = remote.locate(options, github.event())
        self._options, self._push = options, push
        self._branch: Contents
        self._site_url = ""
        self._added: dict[str, str] = {}

    def __str__(self) -> str:
        return f"{self._where.url} {self._options.branch}:{self._folder}".removesuffix(":")

    def address(self) -> str:
        return (self._site_url + quote(self._folder)).rstrip("/") if self._site_url else ""

    def check_sizes(self, sizes: dict[str, int]) -> None:
        limits.check_files(sizes, self._push.file_size_limit, _LINKING)

    def _open(self, objects: Objects, tip: Tip | None) -> None:
        """Fetch the catalog and the pages in one request, and no package."""
        self._branch = Contents(tree := Tree(objects, tip.tree if tip else None))
        self._site_url, self._added = self._branch.site_url(), {}
        _claim(self._branch, self._folder)
        held = objects.flatten(tree.entries(self._folder))
        objects.preload([node for path, node in held.items() if path.endswith((".html", ".json"))])
        if stored := self.read(catalog.PATH):
            listed = IndexCatalog.from_bytes(stored.data, f"{self}/{catalog.PATH}").entries
            objects.sizes |= {held[path].id: listed[path].size for path in listed.keys() & held}

    def _finish(self, tip: Tip | None, *, dry_run: bool) -> str:
        """The commit to push, or ''."""
        tree, objects = self._branch.tree, self._branch.tree.store
        before = Tree(objects, tip.tree if tip else None).root
        self._branch.save(self._folder)
        if tree.root is None or tree.root == before:
            return ""
        sizes = limits.Sizes(self._branch, tip.message if tip else "")
        way_out = f"To keep wheels off the branch, {_LINKING}"
        if warning := sizes.check(self._push.site_size_limit, way_out, adding=True):
            report.notice(warning)
        if dry_run:
            return ""
        objects.write(tree.root, before)
        subject = f"Update the index in {self._folder or 'the root'}"
        return pushing.commit(objects.clone, self._push, tree.root, tip, subject, sizes.trailer)

    def visit(self, work: Callable[[bool], Result], *, dry_run: bool) -> Result:
        """Run `work` and push its changes.

        A dry run makes the changes too, in memory, since only that shows the branch's size.
        """
        results: list[Result] = []

        def in_clone(private: Clone) -> None:
            objects = Objects(private)

            def prepare(tip: Tip | None) -> str:
                self._open(objects, tip)
                results.append(work(True))
                return self._finish(tip, dry_run=dry_run) if self.holds(catalog.PATH) else ""

            pushing.until_pushed(private, self._push, prepare)

        clone.work_on(self._where, self._options, in_clone)
        return results[-1]

    def _place(self, path: str) -> str:
        return paths.join(self._folder, path)

    def page_paths(self, path: str) -> list[str]:
        return [path]

    def read(self, path: str) -> Content | None:
        if (node := self._branch.tree.get(self._place(path))) and node.mode == _SYMLINK:
            raise RefusedError(
                f"{self}/{path} is a symbolic link.", fix="Put a copy of its target there."
            )
        data = self._branch.tree.read(self._place(path))
        return None if data is None else Content(data, "")

    def replace(self, path: str, data: bytes, seen: Content | None) -> bool:
        tree = self._branch.tree
        tree.put(self._place(path), tree.store.add_file(lambda: data))
        return True

    def holds(self, path: str) -> bool:
        return self._branch.tree.get(self._place(path)) is not None

    def sha256(self, path: str) -> str | None:
        if path in self._added or not self.holds(path):
            return self._added.get(path)
        found = self.read(path)
        return hashlib.sha256(found.data).hexdigest() if found else ""

    def add(self, path: str, content: bytes | Path, sha256: str) -> None:
        if self.holds(path):
            return
        tree = self._branch.tree
        if isinstance(content, Path):
            tree.put(self._place(path), tree.store.add_large_file(content))
        else:
            self.replace(path, content, None)
        self._added[path] = sha256

    def delete(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._branch.tree.put(self._place(path), None)
