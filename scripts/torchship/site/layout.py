"""Puts a site into its folder of the branch, and leaves everything else alone."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from torchship.branch import paths, state
from torchship.branch.contents import Contents
from torchship.branch.tree import SYMLINK, Node, Tree
from torchship.core.errors import RefusedError
from torchship.site import naming

# The host reads these, and sites seldom build them.
_HOST_FILES = ("CNAME", ".nojekyll")
_HOST_PAGES = re.compile(r"404\.html|(google|yandex_|baidu_verify_)[\w-]+\.html")
PREVIEW_NAME = re.compile(r"pr-\d+")


@dataclass(frozen=True)
class Cleaning:
    enabled: bool = True
    exclude: Sequence[str] = ()

    def spares(self, path: str) -> bool:
        return not self.enabled or paths.matches(path, self.exclude)


def _with_parents(path: str) -> list[str]:
    return [path[: slash.start()] for slash in re.finditer("/|$", path)]


class Branch(Contents):
    """A branch as a docs deploy edits it."""

    def __init__(self, tree: Tree) -> None:
        super().__init__(tree)
        self.kept: list[str] = []

    def keep_out_of_indexes(self, folder: str) -> None:
        for index in self.state.indexes:
            if folder == index or paths.inside(folder, index):
                raise RefusedError(
                    f"{index or 'The root'} of the branch holds an index of packages, which a "
                    "docs deploy may not change.",
                    fix="Keep the docs' folder, version and files outside it, or give them a "
                    "branch of their own.",
                )

    def _belongs_to_others(self, folder: str, name: str, entry: Node) -> bool:
        """Whether something directly in `folder`, which the new site lacks, is to stay."""
        if name in _HOST_FILES:
            return True
        if name in self.state.sites.get(folder, ()) or folder in self.state.previews:
            return False
        if not folder:
            return not paths.is_page(name) or bool(_HOST_PAGES.fullmatch(name))
        if entry.is_folder or entry.mode == SYMLINK:
            return naming.looks_like_version(name) or name == "pr-preview"
        return False

    def _nested(self, folder: str, files: Mapping[str, Node]) -> dict[str, Node]:
        """What other deploys own inside `folder`. The site may not reach into any of it."""
        nested = {
            below: entry
            for path in self.state.paths
            if (below := paths.inside(path, folder)) and (entry := self.tree.get(path))
        }
        for other in nested:
            if any(path in files for path in _with_parents(other)) or any(
                path.startswith(f"{other}/") for path in files
            ):
                self.keep_out_of_indexes(paths.join(folder, other))
                raise RefusedError(
                    f"The site would overwrite {paths.join(folder, other)}, which belongs to "
                    "another deploy.",
                    fix="Rename it in the site, or take the other away first with --remove.",
                )
        return nested

    def replace(self, folder: str, files: Mapping[str, Node], cleaning: Cleaning) -> None:
        store = self.tree.store
        if (old := self.tree.get(folder)) and not old.is_folder and old.mode != SYMLINK:
            raise RefusedError(
                f"{folder} is a file on the branch.", fix="Choose another target folder."
            )
        nested = self._nested(folder, files)
        names = {path.partition("/")[0] for path in files}
        owned = self.state.sites.get(folder, ())
        staying, replaced = {}, {}
        for name, entry in self.tree.entries(folder).items():
            if name not in names and self._belongs_to_others(folder, name, entry):
                staying[name] = entry
            elif name not in nested:
                replaced[name] = entry
        spared = self._spared(store.flatten(replaced), files, cleaning)
        self.tree.put(folder, store.add_folder({**staying, **spared, **files}))
        for path, entry in sorted(nested.items()):
            self.tree.put(paths.join(folder, path), entry)

        if folder not in self.state.sites:
            known = {*_HOST_FILES, state.FILE_NAME, *(path.partition("/")[0] for path in nested)}
            self.kept += [paths.join(folder, name) for name in staying if name not in known]
        if folder not in self.state.previews:
            left = {name for name in owned if name in self.tree.entries(folder)}
            self.state.sites[folder] = sorted(
                name for name in names | left if not paths.is_page(name) or name == "404.html"
            )

    @staticmethod
    def _spared(
        old: Mapping[str, Node], new: Mapping[str, Node], cleaning: Cleaning
    ) -> dict[str, Node]:
        """The old files that are not to be cleaned, and are not in a new one's way."""
        spared = [path for path in old if path not in new and cleaning.spares(path)]
        taken = {parent for path in new for parent in _with_parents(path)} if spared else set()
        return {
            path: old[path]
            for path in spared
            if path not in taken and not any(parent in new for parent in _with_parents(path))
        }

    def remove(self, folder: str) -> bool:
        """Take a folder away, but not other deploys inside it. False if it was not there."""
        before = self.tree.root
        if folder:
            nested = self._nested(folder, {})
            self.tree.put(folder, None)
            for path, entry in sorted(nested.items()):
                self.tree.put(paths.join(folder, path), entry)
        elif folder in self.state.sites:
            self.replace(folder, {}, Cleaning())
        self.state.forget(folder)
        return self.tree.root != before

    def sweep(self, previews_folder: str, retention_days: int, *, adopt: bool) -> list[str]:
        """Remove expired previews. With `adopt`, another tool's previews start their time now."""
        for name, path in self.tree.folders(previews_folder).items():
            if adopt and PREVIEW_NAME.fullmatch(name) and path not in self.state.paths:
                self.state.previews[path] = state.expiry(retention_days)
        expired = sorted(
            path for path, day in self.state.previews.items() if state.has_expired(day)
        )
        return [path for path in expired if self.remove(path)]
