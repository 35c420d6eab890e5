"""Paths inside a site."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterable

from torchship.core.errors import BadInputError

DEPTH_LIMIT = 50
# Git also refuses the spellings that Windows and macOS take for `.git`.
_GIT_NAME = re.compile(r"(\.git|git~1)[. ]*(:.*)?", re.IGNORECASE)
_INVISIBLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")


def is_git_name(name: str) -> bool:
    return any(_GIT_NAME.fullmatch(part) for part in _INVISIBLE.sub("", name).split("\\"))


def is_page(path: str) -> bool:
    return path.lower().endswith((".html", ".htm", ".xhtml"))


def join(*parts: str) -> str:
    return "/".join(filter(None, parts))


def inside(path: str, folder: str) -> str | None:
    """`path` as seen from `folder`, if it lies strictly below it."""
    prefix = f"{folder}/" if folder else ""
    return path[len(prefix) :] if path != folder and path.startswith(prefix) else None


def matches(path: str, globs: Iterable[str]) -> bool:
    """Whether a glob names `path`.

    As in .gitignore, a glob may name a folder, and without a slash it matches at any depth.
    """
    parts = path.split("/")
    folders = ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]
    for glob in globs:
        glob = glob.removeprefix("./").removeprefix("**/").rstrip("/")
        if fnmatch.filter(folders if "/" in glob else parts, glob.lstrip("/")):
            return True
    return False


class SitePath(str):
    """A path that cannot leave the site. The root is ''."""

    @classmethod
    def parse(cls, text: str) -> SitePath:
        spelled = text.replace("\\", "/")
        parts = [part for part in spelled.split("/") if part not in ("", ".")]
        if ".." in parts or (parts and re.match(r"/|[A-Za-z]:/", spelled)):
            raise BadInputError(
                f"{text!r} is outside the site.",
                fix="Give a path from the site's root, with no `..` and no leading slash.",
            )
        if any(map(is_git_name, parts)) or re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", spelled):
            raise BadInputError(
                f"{text!r} cannot be a path in a site.",
                fix="Use UTF-8, with no `.git` and no control characters.",
            )
        if len(parts) > DEPTH_LIMIT:
            raise BadInputError(
                f"This path is more than {DEPTH_LIMIT} folders deep.", fix="Shorten it."
            )
        return cls("/".join(parts))
