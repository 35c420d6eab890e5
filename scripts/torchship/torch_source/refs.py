"""What a user may write to name a commit of torch, as an option or in a pin file."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from torchship.core import files
from torchship.core.errors import BadInputError

_PIN_FILE_LIMIT = 1024 * 1024
_LONGEST = 255
_PULL_REQUEST = re.compile(
    r"(?:#|pr[ /#-]{0,2}|(?:refs/|https://\S+/)?pull/)(\d{1,9})(?:/(?:head|files|commits)?)?",
    re.ASCII | re.IGNORECASE,
)
# What git allows in a ref's name, and nothing that it would read as an option or a pattern.
_NAME = re.compile(r"(?![-/])(?!.*(\.\.|@\{|//))[^\s\x00-\x1f\x7f~^:?*\[\\\"']+")


@dataclass(frozen=True)
class Ref:
    """What a user wrote to name a commit.

    A nightly's `value` is its version, or empty for the newest.
    """

    kind: Literal["nightly", "commit", "name"]
    value: str = ""

    @classmethod
    def parse(cls, text: str) -> Ref:
        text = text.strip()
        if text.lower() == "nightly":
            return cls("nightly")
        if re.fullmatch(r"\d+\.\d+\.\d+\.dev\d{8}(\+[\w.]+)?", text, re.ASCII):
            return cls("nightly", text)
        if re.fullmatch(r"[0-9a-fA-F]{40}", text):
            return cls("commit", text.lower())
        if found := _PULL_REQUEST.fullmatch(text):
            return cls("name", f"refs/pull/{int(found[1])}/head")
        if len(text) <= _LONGEST and _NAME.fullmatch(text) and text.isprintable():
            return cls("name", text)
        raise BadInputError(
            f"{text[:_LONGEST]!r} does not name a commit of torch.",
            fix="Write nightly, a branch, a tag, a full commit hash, or pull/123.",
        )

    def __str__(self) -> str:
        return self.value or "nightly"


def read_pin(path: Path) -> Ref:
    """The file's one line that is not a comment. '#123' is a pull request, and not a comment."""
    found = []
    for number, line in enumerate(files.read_text(path, limit=_PIN_FILE_LIMIT).split("\n"), 1):
        text = re.sub(r"(?i)(?<!\bpr)\s#.*", "", line.strip()).strip()
        if text and (not text.startswith("#") or _PULL_REQUEST.fullmatch(text)):
            found.append((number, text.strip("\"'")))
    if len(found) != 1:
        raise BadInputError(
            f"This pin file must name one commit of torch, and names {len(found)}.",
            fix="Leave one line: nightly, a branch, a tag, a full commit hash, or #123.",
            file=path,
            line=found[1][0] if found else None,
        )
    try:
        return Ref.parse(found[0][1])
    except BadInputError as error:
        raise BadInputError(error.message, fix=error.fix, file=path, line=found[0][0]) from error
