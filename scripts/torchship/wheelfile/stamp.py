"""Gives a wheel another name or version, everywhere that it states them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from torchship.core.errors import BadInputError
from torchship.model.wheel import require_distribution_name
from torchship.wheelfile import writer
from torchship.wheelfile.archive import Wheel

# RECORD is written anew, which voids any signature of it.
RECORD_FILES = ("RECORD", "RECORD.jws", "RECORD.p7s")


def stamped_version(own: str, version: str = "", local_label: str | None = None) -> Version:
    """`version` or else `own`. A `local_label` of None keeps its label, and '' removes it."""
    text = version or own
    if local_label is not None:
        text = "+".join(filter(None, (text.partition("+")[0], local_label.removeprefix("+"))))
    try:
        return Version(text)
    except InvalidVersion as error:
        raise BadInputError(
            f"{text!r} is not a version.",
            fix="Write one such as 1.2.0, 1.2.0rc1 or 1.2.0.dev20260101+cu130.",
        ) from error


class Draft:
    """A wheel with edits that `write` carries out. `entries` go by their old member names."""

    def __init__(self, wheel: Wheel, hashes: Mapping[str, bytes]) -> None:
        self.wheel = wheel
        self.file_name = wheel.file_name
        self.metadata = wheel.metadata
        self.wheel_file = wheel.wheel_file
        dropped = [f"{wheel.dist_info}/{name}" for name in RECORD_FILES]
        self.entries: dict[str, writer.Entry] = {
            member: writer.Copied(wheel, member, hashes[member])
            for member in wheel.members
            if member not in dropped
        }

    def rename(self, name: str = "", version: str = "", local_label: str | None = None) -> None:
        old_name = self.metadata.get("Name") or self.file_name.name
        name = name or old_name
        require_distribution_name(name)
        own = self.metadata.get("Version") or self.file_name.version
        stamped = stamped_version(own, version, local_label)

        lines = [following(line, old_name, name) for line in self.metadata.all("Requires-Dist")]
        self.file_name = self.file_name.renamed(name, stamped)
        # Some projects download a wheel by its exact name, so that keeps the label's capitals.
        if local_label and (spelt := local_label.removeprefix("+")).lower() == stamped.local:
            self.file_name = replace(self.file_name, version=f"{stamped.public}+{spelt}")
        self.metadata = (
            self.metadata.replaced("Name", [name])
            .replaced("Version", [str(stamped)])
            .replaced("Requires-Dist", lines)
        )

    def retag(self, platforms: list[str]) -> None:
        self.file_name = replace(self.file_name, platform=".".join(sorted(platforms)))
        self.wheel_file = self.wheel_file.replaced("Tag", sorted(map(str, self.file_name.tags)))

    def _new_name(self, member: str) -> str:
        top, slash, rest = member.partition("/")
        if top == self.wheel.dist_info:
            top = f"{self.file_name.stem}.dist-info"
        elif slash and top.endswith(".data"):
            top = f"{self.file_name.stem}.data"
        return top + slash + rest

    def write(self, destination_dir: Path, timestamp: int) -> Path:
        entries = dict(self.entries)
        for name, headers in (("METADATA", self.metadata), ("WHEEL", self.wheel_file)):
            member = f"{self.wheel.dist_info}/{name}"
            if bytes(headers) != self.wheel.read(member):
                entries[member] = writer.New(bytes(headers))
        destination = destination_dir / str(self.file_name)
        renamed = {self._new_name(member): entry for member, entry in entries.items()}
        writer.write(destination, renamed, self._new_name(self.wheel.dist_info), timestamp)
        return destination


def stamp(
    path: Path,
    destination_dir: Path,
    *,
    name: str = "",
    version: str = "",
    local_label: str | None = None,
) -> Path:
    """Write a copy with what is given changed. The same wheel always gives the same copy."""
    with Wheel(path) as wheel:
        draft = Draft(wheel, {member: wheel.digest(member) for member in wheel.members})
        draft.rename(name, version, local_label)
        return draft.write(destination_dir, wheel.timestamp)


def following(requirement: str, own: str, name: str) -> str:
    """The requirement, renamed to `name` if it is on the project itself.

    An extra that names the project's other extras must name the new project.
    """
    found = re.match(r"[\w.-]+", requirement)
    if found and canonicalize_name(found[0]) == canonicalize_name(own):
        return name + requirement[found.end() :]
    return requirement
