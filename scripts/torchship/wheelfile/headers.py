"""METADATA and WHEEL, edited so that every other byte stays as it was."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass


def _name(field: str) -> str:
    return field.partition(":")[0].lower()


@dataclass(frozen=True)
class Headers:
    """A file of header fields.

    Each of `fields` is whole, with its continuation lines and its line end.
    """

    fields: tuple[str, ...]
    body: str = ""

    @classmethod
    def parse(cls, data: bytes) -> Headers:
        text = data.decode(errors="surrogateescape")
        gap = re.search(r"(?:^|(?<=\n))\r?\n", text)
        head, body = (text[: gap.start()], text[gap.start() :]) if gap else (text, "")
        return cls(tuple(filter(None, re.split(r"(?<=\n)(?![ \t])", head))), body)

    def all(self, name: str) -> list[str]:
        values = (field.partition(":")[2] for field in self.fields if _name(field) == name.lower())
        return [re.sub(r"\r?\n", "", value).strip() for value in values]

    def get(self, name: str) -> str:
        return next(iter(self.all(name)), "")

    def replaced(self, name: str, values: Iterable[str]) -> Headers:
        """A copy with `values` in the place of the first field of that name, or else at the end."""
        wanted = list(values)
        if wanted == self.all(name):
            return self
        line_end = "\r\n" if self.fields and self.fields[0].endswith("\r\n") else "\n"
        names = [_name(field) for field in self.fields]
        place = names.index(name.lower()) if name.lower() in names else len(names)
        kept = [
            field if field.endswith("\n") else field + line_end
            for field in self.fields
            if _name(field) != name.lower()
        ]
        kept[place:place] = [f"{name}: {value}{line_end}" for value in wanted]
        return Headers(tuple(kept), self.body)

    def __bytes__(self) -> bytes:
        return ("".join(self.fields) + self.body).encode(errors="surrogateescape")
