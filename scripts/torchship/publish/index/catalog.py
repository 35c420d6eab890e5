"""The one record of what an index holds. Every page is made from it."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import ClassVar

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from torchship.core import documents, files, stored
from torchship.core.errors import BadInputError

PATH = "torchship-index.json"
ANY_VARIANT = "any"
_FOLDER = r"(nightly/|test/)?[a-z][a-z0-9.]*/[a-z0-9][a-z0-9-]*/"
_WHEEL_PATH = re.compile(rf"{_FOLDER}[\w.]+-[\w.!+]+(-[\w.]+){{3,4}}\.whl", re.ASCII)
_OWN_PATH = re.compile(r"(\w[\w.!+-]*/)+(index\.html|[\w.!+-]+\.whl(\.metadata)?)", re.ASCII)
# A first number this large is a year, as in the nightly 2026.4.24.
_FIRST_YEAR = 2000

parse_version = cache(Version)
_parse_specifier = cache(SpecifierSet)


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
class _Document:
    """The catalog as it is stored. Its paths are written to and deleted, so each is checked."""

    FORMAT: ClassVar[int] = 1

    files: list[Entry]
    removing: frozenset[str]

    def __post_init__(self) -> None:
        if strange := sorted(path for path in self.removing if not _OWN_PATH.fullmatch(path)):
            raise ValueError(f"it asks to remove {strange[0]!r}")
        for entry in self.files:
            if not is_wheel_path(entry.path) or not re.fullmatch(r"(\d+\.\d+)?", entry.torch_minor):
                raise ValueError(f"{entry.path} is not the place of a wheel")
            parse_version(entry.version.public)
            parse_version(entry.torch or "0")
            _parse_specifier(entry.requires_torch)


@dataclass(frozen=True)
class IndexCatalog:
    """`removing` lists what pruning has unlisted and may not have deleted yet."""

    entries: Mapping[str, Entry] = field(default_factory=dict)
    removing: frozenset[str] = frozenset()

    def adding(self, entries: Iterable[Entry]) -> IndexCatalog:
        return IndexCatalog(
            {**self.entries, **{each.path: each for each in entries}}, self.removing
        )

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
        head = f'"format": {_Document.FORMAT}, "removing": {removing}'
        return f'{{{head}, "files": [\n{lines}\n]}}\n'.encode()

    @classmethod
    def from_bytes(cls, data: bytes, source: str) -> IndexCatalog:
        refusal = "The index's catalog cannot be read."
        fix = "It is damaged. Restore it from a backup, or publish again to an empty place."
        try:
            parsed = documents.parse_json(files.decode(data, source), source)
        except BadInputError as error:
            raise BadInputError(refusal, details=[error.message], fix=fix, file=source) from error
        document = stored.load(_Document, parsed, refusal, fix, source)
        return cls({each.path: each for each in document.files}, document.removing)
