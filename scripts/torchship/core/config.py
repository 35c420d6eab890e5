"""Finds and reads `[tool.torchship]`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torchship.core import documents, files
from torchship.core.errors import BadInputError, nearest
from torchship.core.options import Command, declared


@dataclass(frozen=True)
class Config:
    path: Path | None = None
    table: Mapping[str, Any] = field(default_factory=dict)
    text: str = field(default="", repr=False)

    def line_of(self, key: str) -> int | None:
        start = max(0, self.text.find("[tool.torchship"))
        pattern = re.compile(rf"^[ \t]*(\[+[\w.-]*)?[\"']?{re.escape(key)}[\"']?[ \t]*[=\].]", re.M)
        found = pattern.search(self.text, start)
        return self.text.count("\n", 0, found.start()) + 1 if found else None

    def error(self, key: str, message: str, fix: str) -> BadInputError:
        return BadInputError(message, fix=fix, file=self.path, line=self.line_of(key))


def _read(path: Path) -> Config:
    text = files.read_text(path)
    document = documents.parse_toml(text, path)
    tools = document.get("tool")
    tools = tools if isinstance(tools, dict) else {}
    for name in tools:
        if name != "torchship" and re.sub(r"[-_ ]", "", name.lower()) == "torchship":
            raise Config(path, {}, text).error(
                name, f"[tool.{name}] would be ignored.", "Write [tool.torchship]."
            )
    table = tools.get("torchship", {} if path.name == "pyproject.toml" else document)
    if not isinstance(table, dict):
        raise BadInputError(
            "tool.torchship is not a table.", fix="Write [tool.torchship].", file=path
        )
    return Config(path, table, text)


def _refuse_other_case(paths: Sequence[Path], directory: Path) -> None:
    for entry in sorted(directory.iterdir()) if directory.is_dir() else ():
        meant = directory / entry.name.lower()
        # On a disk that ignores case, it is found under the usual name.
        if meant in paths and entry.is_file() and not (meant.is_file() and meant.samefile(entry)):
            raise BadInputError(
                f"{entry} would be ignored: its name must be in lower case.",
                fix=f"Rename it to {meant.name}.",
            )


def load(directory: Path, given: Path | None = None) -> Config:
    if given is not None:
        return _read(given)
    paths = (directory / "torchship.toml", directory / "pyproject.toml")
    _refuse_other_case(paths, directory)
    found = [config for path in paths if path.is_file() and (config := _read(path)).table]
    if len(found) > 1:
        raise BadInputError(
            f"Both {paths[0]} and {paths[1]} configure torchship.",
            fix="Keep the settings in one of them.",
        )
    return found[0] if found else Config()


def keys(command: Command, *scopes: str) -> set[str]:
    return {each.name for each in declared(command.options) if each.traits.config in scopes}


def check_keys(config: Config, commands: Sequence[Command]) -> None:
    """Refuse a key that no command reads, whichever command is running."""
    own = {command.name: keys(command, "shared", "command") for command in commands}
    shared = {key for command in commands for key in keys(command, "shared")}
    for key, value in config.table.items():
        if key in own and isinstance(value, dict):
            for inner in sorted(value.keys() - own[key]):
                fix = nearest(inner, own[key]) if own[key] else f"{key} has no config keys."
                raise config.error(inner, f"Unknown key {inner!r} in [tool.torchship.{key}].", fix)
        elif key not in shared:
            tables = [f"[tool.torchship.{name}]" for name, known in own.items() if key in known]
            fix = f"Move it to {' or '.join(tables)}." if tables else nearest(key, {*shared, *own})
            raise config.error(key, f"Unknown key {key!r} in [tool.torchship].", fix)
