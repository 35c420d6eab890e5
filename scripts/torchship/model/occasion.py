"""What a run is for. It is decided once, in the plan, and each row carries it."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

from torchship.core import values
from torchship.core.errors import BadInputError, RefusedError
from torchship.core.github import Event
from torchship.model.cell import Channel

if TYPE_CHECKING:
    from packaging.version import Version

Kind = Literal["project", "development", "nightly", "candidate", "release"]

NIGHTLY_BRANCH = "nightly"
_CARRIED = {"kind": Kind, "channel": Channel, "publish": bool, "use_caches": bool}


def tag_version(tag: str, prefix: str) -> Version | None:
    """The version that a tag such as v1.2.0-rc1 names, if it is one of this project's."""
    from packaging.version import Version

    # A bare number is more often a date or a ticket than a release.
    if tag.startswith(prefix) and not tag.isdigit():
        with suppress(ValueError):
            version = Version(tag.removeprefix(prefix))
            return None if version.local else version
    return None


@dataclass(frozen=True)
class Occasion:
    """The kind of run, with its channel and whether it publishes.

    `use_caches` is false on any tag, since a release is built from its sources alone.

    `tagged` is the version that the event's tag names. It and `event` stay in the plan.
    """

    kind: Kind = "project"
    channel: Channel = "release"
    publish: bool = False
    use_caches: bool = True
    tagged: Version | None = field(default=None, compare=False)
    event: Event | None = field(default=None, compare=False)

    @classmethod
    def of(cls, event: Event | None, *, tag_prefix: str = "", publish: bool = False) -> Occasion:
        """The occasion that an event leads to.

        With `publish`, the user asks to publish though the event would not.
        """
        if event is None:
            return cls(publish=publish)

        def occasion(kind: Kind, channel: Channel, publish: bool = False) -> Occasion:
            return cls(kind, channel, publish, not event.tag, tagged, event)

        tagged = None
        proposed = event.is_proposal
        branch = event.base_branch if proposed else event.branch or ""
        channel: Channel = "test" if re.match(r"release\b", branch) else "nightly"
        if proposed:
            return occasion("development", channel)
        if event.tag and (tagged := tag_version(event.tag, tag_prefix)):
            publish = publish or event.name in ("push", "release", "create")
            if tagged.is_prerelease:
                return occasion("candidate", "test", publish)
            return occasion("release", "release", publish)
        if event.name == "schedule" or (event.name == "push" and branch == NIGHTLY_BRANCH):
            return occasion("nightly", "nightly", True)
        if publish and branch not in (event.default_branch, NIGHTLY_BRANCH):
            raise RefusedError(
                f"Publishing was asked for from {event.ref}.",
                fix=f"Publish from {event.default_branch}, {NIGHTLY_BRANCH} or a version tag.",
            )
        if publish or branch == NIGHTLY_BRANCH:
            return occasion("nightly", "nightly", publish)
        return occasion("development", channel)

    def for_release(self, tag: str, tag_prefix: str) -> Occasion:
        """This run, building an earlier release. Its own event still says whether it publishes."""
        event = replace(self.event or Event(), ref=f"refs/tags/{tag}")
        pushed = Occasion.of(replace(event, name="push"), tag_prefix=tag_prefix)
        return replace(pushed, publish=self.publish, event=event)

    def to_json(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in _CARRIED}

    @classmethod
    def from_json(cls, data: object) -> Occasion:
        if not isinstance(data, dict):
            raise BadInputError("The row's occasion is no JSON object.", fix="Leave it unchanged.")
        kinds = {name: kind for name, kind in _CARRIED.items() if name in data}
        return cls(**{name: values.convert(data[name], kind) for name, kind in kinds.items()})
