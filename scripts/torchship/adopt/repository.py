"""The repository that a project lies in."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from torchship.core import git


@dataclass(frozen=True)
class Checkout:
    """The git checkout around a project.

    `subfolder` is empty for a project at the root, and `name` ('owner/name') if unknown.
    """

    root: Path
    subfolder: str = ""
    default_branch: str = "main"
    name: str = ""
    is_checkout: bool = False
    tag_pattern: str = "v*"

    @classmethod
    def around(cls, directory: Path) -> Checkout:
        folder = directory.resolve()
        root = folder if (folder / ".git").exists() else git.checkout_root(folder)
        if root is None:
            return cls(folder)
        remote = git.ask(root, "config", "remote.origin.url") or ""
        name = re.search(r"github\.com[:/]([\w.-]+/[\w.-]+?)(\.git)?/?$", remote)
        subfolder = (
            folder.relative_to(root.resolve()).as_posix() if folder != root.resolve() else ""
        )
        return cls(
            root,
            subfolder,
            _default_branch(root),
            name[1] if name else "",
            True,
            _tags(root, folder.name),
        )


def _tags(root: Path, folder: str) -> str:
    """The pattern of release tags, which follows the newest one."""
    newest = ("tag", "--sort=-creatordate", "--list")
    if tags := git.ask(root, *newest, "v[0-9]*.*", "[0-9]*.*"):
        return "v*" if tags.startswith("v") else "[0-9]*"
    prefix = re.match(r"([\w-]+-v?)\d+\.", git.ask(root, *newest, f"*{folder}-*") or "")
    return f"{prefix[1]}*" if prefix else "v*"


def _default_branch(root: Path) -> str:
    if remote := git.ask(root, "symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"):
        return remote.removeprefix("refs/remotes/origin/")
    for name in ("main", "master"):
        if git.ask(root, "rev-parse", "--verify", "--quiet", f"refs/heads/{name}"):
            return name
    return git.ask(root, "branch", "--show-current") or "main"
