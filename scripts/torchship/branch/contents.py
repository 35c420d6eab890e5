"""The files of a branch, with the record of who owns them."""

from __future__ import annotations

import re

from torchship.branch import remote, state
from torchship.branch.state import State
from torchship.branch.tree import Tree

PAGES_BRANCH = "gh-pages"
PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "CMakeLists.txt", "meson.build")


class Contents:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.state = State.read(tree.read(state.FILE_NAME))
        for path in self.state.paths:
            if tree.get(path) is None:
                self.state.forget(path)

    def site_url(self) -> str:
        """The public address of the root, with a closing slash, or '' if it is not known."""
        if self.state.site_url:
            return self.state.site_url
        words = (self.tree.read("CNAME") or b"").decode("utf-8-sig", errors="replace").split()
        if words and re.fullmatch(r"[\w.-]+", words[0]):
            return f"https://{words[0]}/"
        return remote.pages_url(self.tree.store.clone.origin)

    def save(self, filled: str) -> None:
        """Write the record and .nojekyll.

        GitHub Pages serves a branch's root or its `docs`, and looks for .nojekyll there.

        `filled` is the folder that got files, if any did.
        """
        in_docs = (
            filled.partition("/")[0] == "docs" and self.tree.store.clone.branch != PAGES_BRANCH
        )
        for path in (".nojekyll", "docs/.nojekyll") if in_docs else (".nojekyll",):
            if self.tree.get(path) is None:
                self.tree.write_text(path, "")
        self.tree.write_text(state.FILE_NAME, self.state.dump())
