"""The one record of what an index holds. Every page is made from it."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import ClassVar

from packaging.specifiers import SpecifierSet
from packaging.utils import parse_sdist_filename
from packaging.version import Version

from torchship.core import documents, files, stored
from torchship.core.errors import BadInputError
from torchship.model.accelerators import CUDA
from torchship.model.versions import channel_folder as channel_folder
from torchship.publish.index.layout import PageTemplate

PATH = "torchship-index.json"
ANY_VARIANT = "any"
_FOLDER = r"(nightly/|test/)?[a-z][a-z0-9.]*/[a-z0-9][a-z0-9-]*/"
_WHEEL = r"[\w.]+-[\w.!+]+(-[\w.]+){3,4}\.whl"
_SDIST = r"[\w.-]+-[\w.!+]+\.(tar\.gz|zip)"
_PACKAGE_PATH = re.compile(rf"{_FOLDER}({_WHEEL}|{_SDIST})", re.ASCII)
_OWN_PATH = re.compile(
    r"(\w[\w.!+-]*/)+(index\.html|[\w.!+-]+\.(whl|whl\.metadata|tar\.gz|zip))", re.ASCII
)
_LAYOUT_PAGE = re.compile(r"(\w[\w.+-]*/)*\w[\w.+-]*\.html", re.ASCII)
_LINK = re.compile(r"https?://[!$-~]+")
# A first number this large is a year, as in the nightly 2026.4.24.
_FIRST_YEAR = 2000

parse_version = cache(Version)
_parse_specifier = cache(SpecifierSet)


def is_nightly_version(version: Version) -> bool:
    return version.is_devrelease or version.major >= _FIRST_YEAR


def is_package_path(path: str) -> bool:
    return bool(_PACKAGE_PATH.fullmatch(path))


def is_link(url: str) -> bool:
    return bool(_LINK.fullmatch(url))


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One wheel or source distribution.

    `torch` is the version it was built against, and `torch_minor` is set if it loads with no other
    minor. `requires_torch` is a specifier, '' for any torch or none. With a `url`, the file is
    there and not in the index. A wheel for a CUDA major has that as its `variant`, such as 'cu12',
    and is also listed under its `cuda_minors`. A merged wheel's `builds` are each a minor and a
    variant, such as '2.13/cu130'.
    """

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
    url: str = ""
    cuda_minors: tuple[str, ...] = ()
    builds: tuple[str, ...] = ()

    def has_build(self, minor: str, variant: str) -> bool:
        """False only where a merged wheel serves that minor and that variant, but not together."""
        minors = {each.partition("/")[0] for each in self.builds}
        is_named = minor in minors and variant in ("cpu", *self.cuda_minors)
        return not (is_named and self.cuda_minors) or f"{minor}/{variant}" in self.builds

    @property
    def variants(self) -> tuple[str, ...]:
        return self.variant, *self.cuda_minors

    @property
    def is_wheel(self) -> bool:
        return self.filename.endswith(".whl")

    @property
    def path(self) -> str:
        return f"{channel_folder(self.channel)}{self.variant}/{self.project}/{self.filename}"

    @property
    def stored_paths(self) -> list[str]:
        """The files that the index itself holds for it."""
        if self.url:
            return []
        return [self.path, f"{self.path}.metadata"] if self.is_wheel else [self.path]

    @property
    def version(self) -> Version:
        if self.is_wheel:
            return parse_version(self.filename.split("-")[1])
        return parse_sdist_filename(self.filename)[1]

    @property
    def prunable(self) -> bool:
        """Whether it may be pruned.

        A release that was put among the nightlies is still a release.
        """
        return self.channel == "nightly" and is_nightly_version(self.version)


@dataclass(frozen=True)
class _Document:
    """The catalog as it is stored. Its paths are written to and deleted, so each is checked."""

    FORMAT: ClassVar[int] = 3

    files: list[Entry]
    removing: frozenset[str]
    layout: frozenset[PageTemplate] = frozenset()
    taken_over: bool = False

    def __post_init__(self) -> None:
        others = (path for path in self.removing if not _OWN_PATH.fullmatch(path))
        if strange := sorted(p for p in others if not (self.layout and _LAYOUT_PAGE.fullmatch(p))):
            raise ValueError(f"it asks to remove {strange[0]!r}")
        for entry in self.files:
            if not is_package_path(entry.path) or not re.fullmatch(
                r"(\d+\.\d+)?", entry.torch_minor
            ):
                raise ValueError(f"{entry.path} is not the place of a wheel")
            if not all(re.fullmatch(CUDA.label, each) for each in entry.cuda_minors):
                raise ValueError(f"{entry.path} is listed under what is no CUDA variant")
            if not all(re.fullmatch(r"\d+\.\d+/\w+", each) for each in entry.builds):
                raise ValueError(f"{entry.path} is said to hold what is no build")
            if entry.url and not is_link(entry.url):
                raise ValueError(f"{entry.url!r} is not a web address")
            parse_version(entry.version.public)
            parse_version(entry.torch or "0")
            _parse_specifier(entry.requires_torch)


class _SecondDocument(_Document):
    """No merged or CUDA major's wheel, layout or old page, which an earlier release would harm."""

    FORMAT: ClassVar[int] = 2


class _FirstDocument(_Document):
    """Only wheels that the index holds, so that earlier releases can still add to it."""

    FORMAT: ClassVar[int] = 1


def _line(entry: Entry) -> str:
    optional = ("url", "cuda_minors", "builds")
    return json.dumps({k: value for k, value in vars(entry).items() if value or k not in optional})


@dataclass(frozen=True)
class IndexCatalog:
    """The entries of an index, by path.

    `removing` lists what pruning has unlisted and may not have deleted yet. `layout` has the pages
    that there are besides the usual ones. Once `taken_over`, the index adds to other tools' pages.
    """

    entries: Mapping[str, Entry] = field(default_factory=dict)
    removing: frozenset[str] = frozenset()
    layout: frozenset[PageTemplate] = frozenset()
    taken_over: bool = False

    @property
    def has_own_form(self) -> bool:
        return bool(self.layout) or self.taken_over

    def adding(self, entries: Iterable[Entry]) -> IndexCatalog:
        return replace(self, entries={**self.entries, **{each.path: each for each in entries}})

    def joining(self, other: IndexCatalog) -> IndexCatalog:
        """With the other's entries and form. A layout only grows, since users rely on it."""
        return replace(
            self.adding(other.entries.values()),
            layout=self.layout | other.layout,
            taken_over=self.taken_over or other.taken_over,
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
        """The catalog as stored.

        One wheel a line, in a fixed order, so that an index kept in git has small diffs.
        """
        lines = ",\n".join(_line(self.entries[path]) for path in sorted(self.entries))
        removing = json.dumps(sorted(self.removing))
        plain = all(each.is_wheel and not each.url for each in self.entries.values())
        plain &= not any(path.endswith((".tar.gz", ".zip")) for path in self.removing)
        kind: type[_Document] = _FirstDocument if plain else _SecondDocument
        if self.has_own_form or any(e.cuda_minors or e.builds for e in self.entries.values()):
            kind = _Document
        head = f'"format": {kind.FORMAT}, "removing": {removing}'
        if self.has_own_form:
            head += f', "layout": {json.dumps(sorted(map(str, self.layout)))}'
            head += f', "taken_over": {json.dumps(self.taken_over)}'
        return f'{{{head}, "files": [\n{lines}\n]}}\n'.encode()

    @classmethod
    def from_bytes(cls, data: bytes, source: str) -> IndexCatalog:
        refusal = "The index's catalog cannot be read."
        fix = "It is damaged. Restore it from a backup, or publish again to an empty place."
        try:
            parsed = documents.parse_json(files.decode(data, source), source)
        except BadInputError as error:
            raise BadInputError(refusal, details=[error.message], fix=fix, file=source) from error
        number = parsed.get("format") if isinstance(parsed, dict) else None
        earlier = (each for each in (_FirstDocument, _SecondDocument) if number == each.FORMAT)
        document = stored.load(next(earlier, _Document), parsed, refusal, fix, source)
        entries = {each.path: each for each in document.files}
        return cls(entries, document.removing, document.layout, document.taken_over)
