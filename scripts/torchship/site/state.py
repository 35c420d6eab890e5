"""What torchship remembers on a docs branch and in a bucket: who owns which folder."""

from __future__ import annotations

import datetime
import json
from dataclasses import dataclass, field
from typing import Any

from torchship.core import documents, files
from torchship.core.errors import BadInputError, RefusedError
from torchship.site.paths import SitePath

FILE_NAME = ".torchship.json"
FORMAT = 1


def today() -> datetime.date:
    return datetime.datetime.now(datetime.UTC).date()


def expiry(retention_days: int) -> str:
    """The last day of a preview deployed today; '' for never."""
    days = min(retention_days, 365_000)
    return str(today() + datetime.timedelta(days)) if days else ""


def has_expired(last_day: str) -> bool:
    return bool(last_day) and last_day < str(today())


def damaged(source: str) -> RefusedError:
    return RefusedError(
        f"{source} is damaged, so it is not known what may be replaced.",
        fix="Restore it, or delete it: the site is then adopted as it stands.",
    )


def parse_record(data: bytes, source: str) -> dict[str, Any]:
    """The JSON object of a record in a format that this release can read."""
    try:
        record = documents.parse_json(files.decode(data, source), source)
    except BadInputError as error:
        raise damaged(source) from error
    if not isinstance(record, dict) or not isinstance(record.get("format"), int):
        raise damaged(source)
    if record["format"] > FORMAT:
        raise RefusedError(
            f"{source} has format {record['format']}, and this torchship knows {FORMAT}.",
            fix="Use the newer torchship that wrote it.",
        )
    return record


def dump_record(record: dict[str, Any]) -> str:
    return json.dumps({**record, "format": FORMAT}, indent=1, sort_keys=True) + "\n"


def is_texts(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def is_day(value: Any) -> bool:
    try:
        return bool(value == "" or str(datetime.date.fromisoformat(value)) == value)
    except (TypeError, ValueError):
        return False


def _is_path(path: str) -> bool:
    try:
        return SitePath.parse(path) == path
    except BadInputError:
        return False


@dataclass
class State:
    """All paths start at the branch's root.

    sites: for each deployed folder, the names directly in it that its deploy put there.
        Pages are left out.
    previews: each preview's last day.
    shared: version lists and aliases.
    other: keys of a later release that still has this format.
    """

    sites: dict[str, list[str]] = field(default_factory=dict)
    previews: dict[str, str] = field(default_factory=dict)
    shared: set[str] = field(default_factory=set)
    site_url: str = ""
    other: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def parse(cls, data: bytes | None) -> State:
        if data is None:
            return cls()
        source = f"The branch's {FILE_NAME}"
        record = parse_record(data, source)
        sites, previews = record.pop("sites", {}), record.pop("previews", {})
        shared, site_url = record.pop("shared", []), record.pop("site-url", "")
        if not (
            isinstance(sites, dict)
            and isinstance(previews, dict)
            and isinstance(site_url, str)
            and all(map(is_texts, (shared, *sites.values())))
            and all(map(is_day, previews.values()))
            and all(map(_is_path, (*sites, *previews, *shared)))
            and "" not in (*previews, *shared)
        ):
            raise damaged(source)
        return cls(sites, previews, set(shared), site_url, record)

    def dump(self) -> str:
        known = {"sites": self.sites, "previews": self.previews, "shared": sorted(self.shared)}
        return dump_record({**self.other, **known, "site-url": self.site_url})

    @property
    def paths(self) -> set[str]:
        return {*self.sites, *self.previews, *self.shared}

    def forget(self, path: str) -> None:
        self.sites.pop(path, None)
        self.previews.pop(path, None)
        self.shared.discard(path)
