"""The versions that a uv.lock has chosen."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from torchship.core import documents
from torchship.core.errors import BadInputError
from torchship.model import requirements

NAME = "uv.lock"


@dataclass(frozen=True)
class Pin:
    """`marker` is set where the lock has several versions of a package."""

    name: str
    version: str
    marker: str

    def __str__(self) -> str:
        return f"{self.name}=={self.version}" + (f" ; {self.marker}" if self.marker else "")


def pins(text: str, path: Path) -> list[Pin]:
    """Each package that comes from an index. A folder or a git address has no version to hold."""
    lock = documents.parse_toml(text, path)
    if lock.get("conflicts"):
        raise BadInputError(
            f"{path} has versions that depend on the choice of extras or groups.",
            fix="Write one choice to a file with `uv export`, and name that file.",
        )
    try:
        found = [
            Pin(e["name"], e["version"], " or ".join(e.get("resolution-markers", ())))
            for e in lock["package"]
            if "registry" in e["source"]
        ]
        is_sound = lock["version"] == 1 and all(requirements.parse(str(each)) for each in found)
    except (KeyError, TypeError):
        is_sound = False
    if not is_sound:
        raise BadInputError(f"{path} is no lock of uv's version 1.", fix="Run `uv lock` again.")
    return found
