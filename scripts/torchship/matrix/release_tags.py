"""The tag of an earlier release, for a run that adds wheels to it."""

from __future__ import annotations

from pathlib import Path

from torchship.core import git
from torchship.core.errors import BadInputError, NoMatchError, RefusedError
from torchship.core.options import Outputs
from torchship.matrix.commands import FindReleaseOptions
from torchship.model.occasion import tag_version

LATEST = "latest"


def find(directory: Path, wanted: str, prefix: str) -> str:
    """The release tag that `wanted` names.

    `latest` is the highest final version, on whichever branch it was released.
    """
    if not git.checkout_root(directory):
        raise BadInputError(
            f"{directory} is not in a git checkout, so it has no release tags.",
            fix="Clone the project, or leave out release.",
        )
    names = (git.ask(directory, "tag") or "").splitlines()
    versions = {name: version for name in names if (version := tag_version(name, prefix))}
    if wanted == LATEST:
        final = {name: each for name, each in versions.items() if not each.is_prerelease}
        found = max(final, key=final.__getitem__, default="")
    else:
        found = name if (name := wanted.removeprefix("refs/tags/")) in versions else ""
    if not found:
        raise NoMatchError(
            f"This checkout has no release tag{'' if wanted == LATEST else f' {wanted}'}.",
            fix="Fetch the tags (fetch-depth: 0 in a workflow). If they have more than `v` before "
            "the version, set tag-prefix.",
        )
    return found


def _commit(directory: Path, ref: str) -> str:
    return git.ask(directory, "rev-parse", "--verify", f"{ref}^{{commit}}") or ""


def checked_out(directory: Path, wanted: str, prefix: str) -> str:
    """Like `find`, but other code than the tag's must never go out under its version."""
    tag = find(directory, wanted, prefix)
    if _commit(directory, "HEAD") != _commit(directory, f"refs/tags/{tag}"):
        raise RefusedError(
            f"The release is {tag}, and another commit is checked out.",
            fix=f"Run `git checkout {tag}` first. The input `release` of wheels.yml does that.",
        )
    return tag


def find_release(options: FindReleaseOptions) -> Outputs:
    prefix = options.version.tag_prefix
    tag = find(options.directory, options.release, prefix)
    return {
        "tag": tag,
        "version": str(tag_version(tag, prefix)),
        "commit": _commit(options.directory, f"refs/tags/{tag}"),
    }
