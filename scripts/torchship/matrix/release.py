"""What an event makes of a project: the kind of build, its version and whether it publishes."""

from __future__ import annotations

import datetime
from dataclasses import replace
from pathlib import Path

from packaging.version import InvalidVersion, Version

from torchship.core import git, github, report
from torchship.core.errors import BadInputError, nearest
from torchship.core.github import Event
from torchship.core.repeat import EVENTS
from torchship.matrix import release_tags
from torchship.matrix.commands import VersionOptions
from torchship.model.occasion import Occasion, tag_version
from torchship.project.reading import StatedVersion


def _parsed(text: str) -> Version | None:
    try:
        return Version(text)
    except (InvalidVersion, ValueError):
        return None


def _event(options: VersionOptions) -> Event | None:
    running = github.event()
    if not (options.event or options.ref):
        return running
    name = options.event.lower().replace("-", "_")
    if name and name not in EVENTS:
        raise BadInputError(f"{options.event!r} is not an event.", fix=nearest(name, EVENTS))
    event = running or Event(name="push", ref="refs/heads/main")
    ref = options.ref or event.ref
    if not ref.startswith("refs/"):
        ref = f"refs/{'tags' if tag_version(ref, options.tag_prefix) else 'heads'}/{ref}"
    return replace(event, name=name or event.name, ref=ref)


def occasion(options: VersionOptions, directory: Path) -> Occasion:
    event = _event(options)
    found = Occasion.of(event, tag_prefix=options.tag_prefix, publish=options.publish)
    if options.release:
        if options.build_kind != "auto":
            raise BadInputError("release and build-kind both say what is built.", fix="Drop one.")
        tag = release_tags.checked_out(directory, options.release, options.tag_prefix)
        return found.for_release(tag, options.tag_prefix)
    if event and event.tag and not found.tagged:
        report.notice(f"The tag {event.tag!r} names no version, so this is a development build.")
    if options.build_kind == "auto":
        return found
    channel = found.channel if options.build_kind == "project" else "nightly"
    return replace(found, kind=options.build_kind, channel=channel, tagged=None)


def merged_tags(directory: Path, prefix: str) -> dict[Version, str]:
    names = (git.ask(directory, "tag", "--merged", "HEAD") or "").splitlines()
    return {version: name for name in names if (version := tag_version(name, prefix))}


def version_from_tags(directory: Path, prefix: str) -> Version | None:
    """The newest tag's version on that very commit, and after it the next one's `.devN`."""
    if not git.checkout_root(directory):
        return None
    if not (named := merged_tags(directory, prefix)):
        return None
    newest = max(named)
    distance = int(
        git.ask(directory, "rev-list", "--count", f"refs/tags/{named[newest]}..HEAD") or 0
    )
    if not distance:
        return newest
    return Version(f"{_following(newest)}.dev{distance}")


def _following(released: Version) -> str:
    if released.is_prerelease:
        return released.base_version
    *head, last = (*released.release, 0, 0)[: max(3, len(released.release))]
    return f"{released.epoch}!{'.'.join(map(str, (*head, last + 1)))}"


def upcoming(tagged: Version) -> Version:
    """The release that builds after a version from tags lead up to."""
    return Version(_following(tagged))


def check_tag(when: Occasion, declared: StatedVersion) -> None:
    """Refuse a tag that contradicts the project's version.

    A tag may finish a placeholder (1.2.0a0, 1.2.0.dev0), or be a candidate for the version.
    """
    assert when.tagged and when.event
    own = Version(declared.version.public)
    open_ended = own.is_devrelease or own.pre == ("a", 0) or own == Version(own.base_version)
    same_release = Version(own.base_version) == Version(when.tagged.base_version)
    if own != when.tagged and not (open_ended and same_release):
        raise BadInputError(
            f"The tag {when.event.tag} contradicts the project's version, {own}.",
            fix=f"Change the version to {when.tagged} and tag that commit, or correct the tag.",
            file=declared.file,
        )


def _serial(event: Event | None, now: datetime.datetime) -> int:
    """Six digits that tell a day's nightlies apart, and that rise."""
    if event and event.run_number.isdecimal():
        return int(event.run_number[-5:]) * 10 + min(github.attempt() - 1, 9)
    return int(f"{now:%H%M%S}")


def needs_own_version(when: Occasion, options: VersionOptions) -> bool:
    dated = options.nightly_version == "date" and when.kind == "nightly"
    return not (options.package_version or when.tagged or dated)


def wheel_version(
    when: Occasion, options: VersionOptions, own: Version | None, directory: Path
) -> str:
    """The version without a label. `own` may be None unless `needs_own_version`."""
    if options.package_version:
        given = _parsed(options.package_version)
        if given is None or given.local:
            raise BadInputError(
                f"package-version: {options.package_version!r} is not a public version.",
                fix="Write one such as 1.2.0. local-label adds the part after +.",
            )
        return str(given)
    if when.tagged:
        return str(when.tagged)
    now = datetime.datetime.now(datetime.UTC)
    if when.kind == "nightly" and options.nightly_version == "date":
        return f"{now.year}.{now.month}.{now.day}.{_serial(when.event, now)}"
    if own is None or when.kind == "project":
        return own.public if own else ""
    base = _following(own) if own.is_postrelease else own.base_version
    if when.kind == "nightly":
        return str(Version(f"{base}.dev{now:%Y%m%d}{_serial(when.event, now):06}"))
    # The commit's time, so that one commit gives the same wheel twice.
    seconds = git.checkout_root(directory) and git.ask(directory, "log", "-1", "--format=%ct")
    committed = seconds and datetime.datetime.fromtimestamp(int(seconds), datetime.UTC)
    return str(Version(f"{base}.dev{committed:%Y%m%d%H%M%S}" if committed else f"{base}.dev0"))
