"""What torchship remembers on a branch and in a bucket: who owns which folder."""

from __future__ import annotations

import datetime
import json
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar

from torchship.branch.paths import SitePath
from torchship.core import documents, files, stored
from torchship.core.errors import BadInputError, RefusedError

FILE_NAME = ".torchship.json"
_FIX = "It is damaged. Restore it, or delete it: the site is then adopted as it stands."

Record = TypeVar("Record", bound="_Record")


@dataclass
class _Record:
    FORMAT: ClassVar[int] = 1


def today() -> datetime.date:
    return datetime.datetime.now(datetime.UTC).date()


def expiry(retention_days: int) -> str:
    """The last day of a preview deployed today; '' for never."""
    days = min(retention_days, 365_000)
    return str(today() + datetime.timedelta(days)) if days else ""


def has_expired(last_day: str) -> bool:
    return bool(last_day) and last_day < str(today())


def damaged(source: str) -> RefusedError:
    message = f"{source} cannot be read, so it is not known what may be replaced."
    return RefusedError(message, fix=_FIX)


def _load(kind: type[Record], record: Any, source: str) -> Record:
    try:
        return stored.load(kind, record, damaged(source).message, _FIX)
    except BadInputError as error:
        raise RefusedError(error.message, details=error.details, fix=error.fix) from error


def parse_record(data: bytes, source: str) -> dict[str, Any]:
    """The JSON object of a record in a format that this release can read."""
    try:
        record: dict[str, Any] = documents.parse_json(files.decode(data, source), source)
    except BadInputError as error:
        raise damaged(source) from error
    _load(_Record, record, source)
    return record


def dump_record(record: dict[str, Any]) -> str:
    return json.dumps({**record, "format": _Record.FORMAT}, indent=1, sort_keys=True) + "\n"


def _is_day(text: str) -> bool:
    try:
        return not text or str(datetime.date.fromisoformat(text)) == text
    except ValueError:
        return False


def _is_path(path: str) -> bool:
    try:
        return SitePath.parse(path) == path
    except BadInputError:
        return False


@dataclass
class FileList(_Record):
    """The files that a deploy put into a folder of a bucket, and a preview's last day."""

    files: frozenset[str]
    last_day: str = ""

    @classmethod
    def read(cls, data: bytes, source: str) -> FileList:
        record = parse_record(data, source)
        found = _load(cls, {**record, "last_day": record.get("last-day", "")}, source)
        if not _is_day(found.last_day):
            raise damaged(source)
        return found

    def dump(self) -> str:
        return dump_record({"files": sorted(self.files), "last-day": self.last_day})


@dataclass
class State(_Record):
    """Who owns which folder of a branch. All paths start at the branch's root.

    sites: for each deployed folder, the names directly in it that its deploy put there.
        Pages are left out.
    previews: each preview's last day.
    shared: version lists and aliases.
    indexes: the folders of publish-index.
    other: the record as it was read, for the keys of a later release that has this format.
    """

    sites: dict[str, list[str]] = field(default_factory=dict)
    previews: dict[str, str] = field(default_factory=dict)
    shared: set[str] = field(default_factory=set)
    indexes: set[str] = field(default_factory=set)
    site_url: str = ""
    other: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, data: bytes | None) -> State:
        if data is None:
            return cls()
        source = f"The branch's {FILE_NAME}"
        record = parse_record(data, source)
        found = _load(
            cls, {**record, "site_url": record.get("site-url", ""), "other": record}, source
        )
        if not (
            all(map(_is_day, found.previews.values()))
            and all(map(_is_path, found.paths))
            and "" not in (*found.previews, *found.shared)
        ):
            raise damaged(source)
        return found

    def dump(self) -> str:
        known = {"sites": self.sites, "previews": self.previews, "shared": sorted(self.shared)}
        if self.indexes or "indexes" in self.other:
            known["indexes"] = sorted(self.indexes)
        return dump_record({**self.other, **known, "site-url": self.site_url})

    @property
    def paths(self) -> set[str]:
        return {*self.sites, *self.previews, *self.shared, *self.indexes}

    def forget(self, path: str) -> None:
        self.sites.pop(path, None)
        self.previews.pop(path, None)
        self.shared.discard(path)
        self.indexes.discard(path)
