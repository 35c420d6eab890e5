"""The one record of what an index holds. Every page is made from it."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from torchship.core.errors import BadInputError

PATH = "torchship-index.json"
FORMAT = 1
ANY_VARIANT = "any"
_FOLDER = r"(nightly/|test/)?[a-z][a-z0-9.]*/[a-z0-9][a-z0-9-]*/"
_WHEEL_PATH = re.compile(rf"{_FOLDER}[\w.]+-[\w.!+]+(-[\w.]+){{3,4}}\.whl", re.ASCII)
_OWN_PATH = re.compile(r"(\w[\w.!+-]*/)+(index\.html|[\w.!+-]+\.whl(\.metadata)?)", re.ASCII)
# A first number this large is a year, as in the nightly 2026.4.24.
_FIRST_YEAR = 2000

parse_version = cache(Version)


def channel_folder(channel: str) -> str:
    return "" if channel == "release" else f"{channel}/"


def is_nightly_version(version: Version) -> bool:
    return version.is_devrelease or version.major >= _FIRST_YEAR


def is_wheel_path(path: str) -> bool:
    return bool(_WHEEL_PATH.fullmatch(path))


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One wheel. `torch` is the version it was built against, and `torch_minor` is set if it
    loads with no other minor. `requires_torch` is a specifier, '' for any torch or none."""

    channel: str
    variant: str
    project: str
    filename: str
    sha256: str
    size: int
    metadata_sha256: str
    requires_python: str = ""
    requires_torch: str = ""
    torch: str = ""
    torch_minor: str = ""

    @property
    def path(self) -> str:
        return f"{channel_folder(self.channel)}{self.variant}/{self.project}/{self.filename}"

    @property
    def version(self) -> Version:
        return parse_version(self.filename.split("-")[1])

    @property
    def prunable(self) -> bool:
        """A release that was put among the nightlies is still a release."""
        return self.channel == "nightly" and is_nightly_version(self.version)


@dataclass(frozen=True)
class Catalog:
    """`removing` lists what pruning has unlisted and may not have deleted yet."""

    entries: Mapping[str, Entry] = field(default_factory=dict)
    removing: frozenset[str] = frozenset()

    def adding(self, entries: Iterable[Entry]) -> Catalog:
        return Catalog({**self.entries, **{each.path: each for each in entries}}, self.removing)

    def past_keeping(self, projects: Iterable[str], keep: int) -> set[str]:
        """The paths of these projects' nightlies that are not among a variant's newest."""
        named = set(projects)
        groups: dict[tuple[str, str], dict[Version, list[str]]] = defaultdict(dict)
        for path, entry in self.entries.items():
            if keep and entry.project in named and entry.prunable:
                versions = groups[entry.project, entry.variant]
                versions.setdefault(parse_version(entry.version.public), []).append(path)
        return {
            path
            for versions in groups.values()
            for version in sorted(versions)[:-keep]
            for path in versions[version]
        }

    def to_bytes(self) -> bytes:
        """One wheel a line, in a fixed order, so that an index kept in git has small diffs."""
        lines = ",\n".join(json.dumps(vars(self.entries[path])) for path in sorted(self.entries))
        removing = json.dumps(sorted(self.removing))
        return f'{{"format": {FORMAT}, "removing": {removing}, "files": [\n{lines}\n]}}\n'.encode()

    @classmethod
    def from_bytes(cls, data: bytes, source: str) -> Catalog:
        fix = "Restore it from a backup, or publish the wheels again to an empty place."
        try:
            document = json.loads(data)
            if document["format"] != FORMAT:
                raise BadInputError(
                    f"The index has format {document['format']!r}, and this torchship knows "
                    f"format {FORMAT}.",
                    fix="Use a newer torchship.",
                    file=source,
                )
            entries = [_read_entry(each) for each in document["files"]]
            removing = frozenset(document["removing"])
            if strange := sorted(path for path in removing if not _OWN_PATH.fullmatch(path)):
                raise ValueError(f"it asks to remove {strange[0]!r}")
        except (KeyError, TypeError, ValueError, RecursionError) as error:
            raise BadInputError(
                f"The index's catalog is damaged: {error!r}.", fix=fix, file=source
            ) from error
        return cls({each.path: each for each in entries}, removing)


_TYPES = {each.name: int if each.name == "size" else str for each in fields(Entry)}
_parse_specifier = cache(SpecifierSet)


def _read_entry(data: Any) -> Entry:
    entry = Entry(**data)
    if not all(isinstance(value, _TYPES[name]) for name, value in data.items()):
        raise ValueError(f"a field of {entry.filename} has the wrong type")
    if not is_wheel_path(entry.path) or not re.fullmatch(r"(\d+\.\d+)?", entry.torch_minor):
        raise ValueError(f"{entry.path} is not the place of a wheel")
    parse_version(entry.version.public)
    parse_version(entry.torch or "0")
    _parse_specifier(entry.requires_torch)
    return entry
