"""Finds the pages that a pull request changes."""

from __future__ import annotations

from contextlib import suppress

from torchship.core.errors import BadInputError
from torchship.site import naming, paths, tree
from torchship.site.layout import Branch
from torchship.site.request import Request


def _base_folder(branch: Branch, request: Request) -> str | None:
    """Where the docs of the branch that the pull request would go into are."""
    target = request.options.target_folder
    refs = [request.event.base_branch, request.event.default_branch] if request.event else []
    folders = branch.tree.folders(target)
    for ref in (*refs, *naming.DEVELOPMENT, *naming.ORDERED_ALIASES):
        with suppress(BadInputError):
            name = naming.folder_name(ref)
            if name in folders and name not in branch.state.sites.get(target, ()):
                return folders[name]
    return target if "index.html" in branch.tree.entries(target) else None


def changed_pages(branch: Branch, request: Request) -> dict[str, str] | None:
    """'added', 'changed' or 'removed' by page, or None without deployed docs to compare with."""
    base = _base_folder(branch, request)
    if base is None:
        return None
    names = {path.partition("/")[0] for path in request.files}
    names.update(branch.state.sites.get(base, ()))
    entries = {
        name: entry
        for name, entry in branch.tree.entries(base).items()
        if name in names or not entry.is_folder
    }
    old = branch.tree.store.flatten(entries)
    found = {path: "removed" for path in old if paths.is_page(path) and path not in request.files}
    for path, file in request.files.items():
        if not paths.is_page(path):
            continue
        if path not in old:
            found[path] = "added"
        elif old[path].id != tree.object_id("blob", file.read()):
            found[path] = "changed"
    return dict(sorted(found.items()))
