"""Reads values out of a project's files."""

from __future__ import annotations

import re
import tokenize
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.version import InvalidVersion, Version

from torchship.core import files
from torchship.core.errors import BadInputError
from torchship.project.setup_script import Script


@dataclass(frozen=True)
class StatedVersion:
    """The project's version, and the file that gives it."""

    version: Version
    file: Path


def lookup(table: object, *keys: str) -> Any:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table


def stated_version(text: object, file: Path) -> StatedVersion:
    try:
        return StatedVersion(Version(str(text).strip()), file)
    except (InvalidVersion, ValueError) as error:
        raise BadInputError(
            f"{str(text)[:80]!r} is not a version.", fix="Write one such as 1.2.0.", file=file
        ) from error


def read_source(path: Path) -> str:
    """The text of a file. Python source names its own encoding."""
    if path.suffix.lower() != ".py":
        return files.read_text(path)
    try:
        with tokenize.open(path) as file:
            return file.read(files.TEXT_LIMIT)
    except (SyntaxError, UnicodeError) as error:
        raise BadInputError(
            f"Python cannot read this file: {error}.", fix="Save it as UTF-8.", file=path
        ) from error


def version_text(path: Path) -> str | None:
    """The version in a Python module, or on the one line of a text file that is no comment."""
    text = read_source(path)
    if path.suffix.lower() == ".py":
        found = map(Script(text).variable, ("__version__", "VERSION", "version"))
        return next((each for each in found if isinstance(each, str)), None)
    lines = [kept for line in text.splitlines() if (kept := line.partition("#")[0].strip())]
    if len(lines) > 1:
        raise BadInputError(
            "This version file has more than one line.", fix="Keep the version alone.", file=path
        )
    return re.sub(r"^\w+\s*[=:]\s*", "", lines[0]).strip("\"'") if lines else None
