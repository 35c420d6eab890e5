"""How a user names a point in torch's history."""

from __future__ import annotations

import datetime
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from torchship.core.errors import BadInputError
from torchship.model.cell import Channel
from torchship.model.versions import LATEST, VersionSpec, nightly_date

if TYPE_CHECKING:
    from packaging.version import Version

_DAY = re.compile(r"(?:\.?dev)?(\d{4})([-./]?)(\d\d)\2(\d\d)", re.ASCII)


@dataclass(frozen=True)
class HistoryPoint:
    """The nightly of `day`, or with no day the newest torch of `channel` that `spec` admits."""

    channel: Channel
    spec: VersionSpec = LATEST
    day: datetime.date | None = None

    @classmethod
    def parse(cls, text: str) -> HistoryPoint:
        from packaging.version import Version

        word = text.strip().lower()
        if word == "nightly":
            return cls("nightly")
        with suppress(BadInputError, ValueError):
            if found := _DAY.fullmatch(word):
                return cls("nightly", day=datetime.date(*map(int, found.group(1, 3, 4))))
            spec = VersionSpec.parse(word)
            # No torch has such a major version, so this is a day that is spelt another way.
            if not re.match(r"==\d{3}", spec.clauses) and word:
                if spec.channel != "nightly":
                    return cls(spec.channel or "release", spec)
                if day := nightly_date(Version(spec.clauses.removeprefix("=="))):
                    return cls("nightly", spec, day)
        raise BadInputError(
            f"{text[:200]!r} is neither a version of torch nor a day.",
            fix="Write 2.13.0.dev20260801, 2026-08-01, 2.12.1, 2.12, nightly or latest.",
        )

    def names(self, version: Version) -> bool:
        return self.spec.admits(version) and self.day in (None, nightly_date(version))

    def __str__(self) -> str:
        if self.spec == LATEST and self.channel == "nightly":
            return str(self.day or "nightly")
        return str(self.spec)
