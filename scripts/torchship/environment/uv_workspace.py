"""The uv workspace that a project belongs to, found as uv finds it."""

from __future__ import annotations

import glob
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from packaging.utils import canonicalize_name

from torchship.core import documents, files
from torchship.core.errors import BadInputError

_Kind = TypeVar("_Kind", str, list[Any], dict[str, Any])
_KINDS = {str: "text", list: "a list", dict: "a table"}


@dataclass(frozen=True)
class Pyproject:
    """The pyproject.toml of a folder. Without one, its `document` is empty."""

    folder: Path
    document: dict[str, Any]

    @classmethod
    def of(cls, folder: Path) -> Pyproject:
        path = folder / "pyproject.toml"
        text = files.read_text(path) if os.path.isfile(path) else ""
        return cls(folder, dict(documents.parse_toml(text, path)))

    @property
    def file(self) -> Path:
        return self.folder / "pyproject.toml"

    def refusal(self, message: str) -> BadInputError:
        return BadInputError(message, fix="Write it as uv takes it.", file=self.file)

    def get(self, key: str, kind: type[_Kind]) -> _Kind:
        """The value of a dotted key, or an empty one."""
        *tables, last = key.split(".")
        table = self.get(".".join(tables), dict) if tables else self.document
        if not isinstance(value := table.get(last, kind()), kind):
            raise self.refusal(f"{key} is not {_KINDS[kind]}.")
        return value

    @property
    def name(self) -> str:
        return canonicalize_name(self.get("project.name", str))

    def path(self, text: str) -> Path:
        return Path(os.path.normpath(self.folder / text))

    def _matches(self, key: str) -> set[Path]:
        patterns = self.get(f"tool.uv.workspace.{key}", list)
        if not all(isinstance(each, str) and "\0" not in each for each in patterns):
            raise self.refusal(f"tool.uv.workspace.{key} is not a list of globs.")
        return {
            self.path(match)
            for pattern in patterns
            for match in glob.glob(
                pattern, root_dir=self.folder, recursive=True, include_hidden=True
            )
        }

    @property
    def is_root(self) -> bool:
        return "workspace" in self.get("tool.uv", dict)

    def member_folders(self) -> list[Path]:
        return [self.folder, *sorted(self._matches("members") - self._matches("exclude"))]

    def members(self) -> dict[str, Path]:
        """The folder of each package in the workspace of which this is the root."""
        found = map(Pyproject.of, self.member_folders())
        return {each.name: each.folder for each in found if each.name}


def root_of(project: Pyproject) -> Pyproject:
    """The root of the project's workspace.

    Only the nearest pyproject.toml above counts. A project in no workspace is its own root.
    """
    above = (f for f in project.folder.parents if os.path.isfile(f / "pyproject.toml"))
    if project.is_root or not (nearest := next(above, None)):
        return project
    root = Pyproject.of(nearest)
    return root if project.folder in root.member_folders() else project
