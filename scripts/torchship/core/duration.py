"""A length of time, as people write one."""

from __future__ import annotations

import re
from dataclasses import dataclass

from torchship.core.errors import BadInputError

_UNITS = {"h": 3600, "m": 60, "s": 1}
_PART = r"(\d{1,6}(?:\.\d{1,6})?) ?(h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) ?"


@dataclass(frozen=True)
class Duration:
    """A length of time. Zero seconds means no limit."""

    seconds: float

    @classmethod
    def parse(cls, text: str) -> Duration:
        spelt = text.strip().lower()
        # A bare number is seconds, as for timeout(1).
        if re.fullmatch(r"[\d.]+", spelt):
            spelt += "s"
        if not re.fullmatch(f"(?:{_PART}){{1,3}}", spelt):
            raise BadInputError(
                f"{text!r} is not a length of time.", fix="Write 90s, 20m or 1h30m; 0 for no limit."
            )
        parts = re.findall(_PART, spelt)
        return cls(sum(float(number) * _UNITS[unit[0]] for number, unit in parts))

    def __str__(self) -> str:
        for unit, length in _UNITS.items():
            if self.seconds and self.seconds % length == 0:
                return f"{self.seconds / length:.0f}{unit}"
        return f"{self.seconds:g}s"
