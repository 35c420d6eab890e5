"""Keeps a deploy from rewriting a branch that is not a site's own."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from torchship.branch import paths, remote
from torchship.branch.contents import PAGES_BRANCH, PROJECT_FILES
from torchship.branch.options import PushOptions, RemoteOptions
from torchship.branch.state import State
from torchship.branch.tree import Tree
from torchship.core import git
from torchship.core.errors import BadInputError, RefusedError
from torchship.core.git_remote import Remote
from torchship.site.deployment import Deployment

_CODE = (".py", ".pyx", ".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".cu", ".cuh", ".hip", ".rs")
_WRITING = (".rst", ".md", ".ipynb")
# What a repository that is made for a site has before its first deploy.
_FURNITURE = ("README", "LICENSE", "LICENCE", "COPYING", "CNAME", "CODE_OF_CONDUCT", "CONTRIBUTING")
_FIX = (
    "Use a branch of its own, such as gh-pages, or a --target-folder such as docs "
    "without --single-commit."
)


def _is_generated(path: str) -> bool:
    """Whether a `_` or `.` folder holds it.

    Sphinx copies sources into `_downloads` and `_sources`.
    """
    return any(part.startswith(("_", ".")) for part in path.split("/")[:-1])


def _is_site(tree: Tree, folder: str) -> bool:
    """Whether the folder holds a site, whichever tool made it."""
    return not {"index.html", "versions.json"}.isdisjoint(tree.entries(folder))


def _outside_sites(tree: Tree, record: State) -> tuple[list[str], bool]:
    """The files that are in no deploy and no folder with an index page, and if there is either."""
    known = record.paths | set(record.sites.get("", ()))
    loose, has_site, folders = [], bool(known), [""]
    while folders:
        entries = {
            path: entry
            for folder in folders
            for name, entry in tree.entries(folder).items()
            if (path := paths.join(folder, name)) not in known and not name.startswith(".")
        }
        tree.store.load(entry for entry in entries.values() if entry.is_folder)
        folders = []
        for path, entry in entries.items():
            inside = tree.store.entries(entry)
            if not entry.is_folder:
                loose.append(path)
            elif "index.html" in inside and inside.keys().isdisjoint(PROJECT_FILES):
                has_site = True
            elif not _is_generated(f"{path}/"):
                folders.append(path)
    return loose, has_site or any(map(paths.is_page, loose))


def _is_origin(where: Remote) -> bool:
    try:
        origin = Remote.parse(remote.origin() or os.devnull)
    except BadInputError:
        return False
    same_name = (origin.host, origin.name.lower()) == (where.host, where.name.lower())
    return origin.url == where.url or (bool(where.name) and same_name)


@dataclass(frozen=True)
class Guard:
    """Refuses a deploy to a branch that is not a site's own.

    `is_own` says that the remote is the project's repository, and `in_use` that the run itself
    shows the branch to hold its sources.
    """

    branch: str
    target_folder: str
    single_commit: bool
    is_own: bool
    in_use: bool

    @classmethod
    def of(
        cls, deployment: Deployment, where: Remote, options: RemoteOptions, push: PushOptions
    ) -> Guard:
        if event := deployment.event:
            own = where.name.lower() == event.repository.lower()
            used = [event.branch, event.default_branch, event.base_branch] if own else []
        else:
            own = not options.repository or _is_origin(where)
            used = [] if options.repository else [git.ask(Path(), "branch", "--show-current")]
        folder = deployment.site.target_folder
        return cls(options.branch, folder, push.single_commit, own, options.branch in used)

    def _refusal(self, reason: str) -> RefusedError:
        what = "history" if self.single_commit else "files"
        return RefusedError(
            f"{self.branch} {reason}, and this deploy would replace its {what}.", fix=_FIX
        )

    def check_request(self) -> None:
        """Refuse what can be told to be wrong before the remote is asked."""
        if self.in_use and (self.single_commit or not self.target_folder):
            raise self._refusal("holds the project's sources")

    def _reason(self, tree: Tree, record: State) -> str:
        """Why the branch is not a site's own, or ''."""
        if self.in_use:
            return "holds the project's sources"
        loose, has_site = _outside_sites(tree, record)
        at_root = "" in record.sites or _is_site(tree, "")
        # A site may come with a script that tends it.
        if any(
            PurePosixPath(path).name in PROJECT_FILES or (path.endswith(_CODE) and not at_root)
            for path in loose
        ):
            # Many a gh-pages began as a copy of the sources, and still has some.
            if self.branch != PAGES_BRANCH or tree.store.clone.is_default_branch:
                return "holds the project's sources"
        elif not at_root and self.branch != PAGES_BRANCH:
            is_bare = all(path.upper().startswith(_FURNITURE) for path in loose)
            if (self.is_own or not (has_site or is_bare)) and tree.store.clone.is_default_branch:
                return "is the repository's default branch"
        return ""

    def check_change(self, before: Tree, record: State, others_deleted: Sequence[str]) -> None:
        takes_root = not self.target_folder and all("/" in path for path in record.shared)
        rewrites = self.single_commit or (takes_root and "" not in record.sites)
        was_site = _is_site(before, self.target_folder)
        lost = [
            path
            for path in others_deleted
            if not was_site or (path.endswith(_CODE + _WRITING) and not _is_generated(path))
        ]
        if not (rewrites or lost):
            return
        if reason := self._reason(before, record):
            if rewrites:
                raise self._refusal(reason)
            raise RefusedError(
                f"{self.branch} {reason}, and this deploy would delete files of it that "
                "torchship did not put there.",
                details=lost,
                fix="Use a branch or a --target-folder of its own, or keep them with "
                "--clean-exclude.",
            )
