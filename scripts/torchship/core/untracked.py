"""Keeps the folders that torchship makes out of `git status`."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from torchship.core import git


def hide(folder: Path) -> None:
    """Add `folder` to git's info/exclude.

    Call it before making `folder`. One that is there already may be the user's own.

    A .gitignore inside would be copied along with a site, and make git ignore it there too.
    """
    parent = folder.absolute().parent
    if folder.exists() or not parent.is_dir() or not (root := git.checkout_root(parent)):
        return
    listing = git.ask(parent, "rev-parse", "--git-path", "info/exclude")
    if not listing or git.ask(parent, "check-ignore", "--", f"{folder.name}/"):
        return
    with suppress(OSError, ValueError):
        inside = (parent.resolve() / folder.name).relative_to(root.resolve()).as_posix()
        pattern = re.sub(r"[\\*?\[]", r"\\\g<0>", inside)
        (parent / listing).parent.mkdir(exist_ok=True)
        with (parent / listing).open("a", encoding="utf-8") as file:
            file.write(f"\n# Made by torchship.\n/{pattern}/\n")
