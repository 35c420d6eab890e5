"""Which tag's release a batch belongs to."""

from __future__ import annotations

import re
from collections.abc import Sequence

from packaging.version import Version

from torchship.core import github
from torchship.core.errors import BadInputError, NoMatchError
from torchship.model.occasion import tag_version
from torchship.publish.package import Package
from torchship.publish.release.api import Releases

_FIX = "Name the release's tag: --tag, or publish-index's --release."


def version_of(tag: str) -> Version | None:
    """The version that a tag names after any prefix, as in plugin-v1.2 or release/1.2."""
    starts = (0, *(found.end() for found in re.finditer(r"[-_/@]", tag)))
    return next(filter(None, (tag_version(tag, tag[:start]) for start in starts)), None)


def choose(releases: Releases, given: str, packages: Sequence[Package]) -> str:
    """The tag to publish under.

    The event's tag counts only if it names the version: a run may build another tag.
    """
    if given not in ("", "auto"):
        return given.removeprefix("refs/tags/")
    versions = sorted({Version(each.version.public) for each in packages})
    if len(versions) > 1:
        raise BadInputError(
            f"The packages have the versions {', '.join(map(str, versions))}, and a release has "
            "one tag.",
            fix=f"Remove what an earlier build left. If they belong together: {_FIX}",
        )
    (version,), event = versions, github.event()
    if event and event.tag and version_of(event.tag) == version:
        return event.tag
    found = [tag for tag in releases.tags() if version_of(tag) == version]
    # A tag such as v1.2 may be one that follows the newest v1.2.x.
    found = [tag for tag in found if str(version_of(tag)) == str(version)] or found
    if not found:
        raise NoMatchError(
            f"No tag of {releases.name} names the version {version}.",
            fix=f"Push the tag first. If it is spelt otherwise: {_FIX}",
        )
    if len(found) > 1:
        raise BadInputError(f"{', '.join(sorted(found))} all name the version {version}.", fix=_FIX)
    return found[0]
