"""Finds and reads `[tool.torchship]`, in a file and in the option `settings`."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from torchship.core import documents, files
from torchship.core.errors import BadInputError, nearest, placed
from torchship.core.options import Command, declared

SETTINGS = "settings"


@dataclass(frozen=True)
class Config:
    """A file's table, or that of `settings`, which has no `path` and has the file `below` it.

    Relative paths start at `folder`.
    """

    path: Path | None = None
    table: Mapping[str, Any] = field(default_factory=dict)
    text: str = field(default="", repr=False)
    folder: Path = Path()
    below: Config | None = None

    @property
    def layers(self) -> tuple[Config, ...]:
        """This config and those below it. The one that wins comes first."""
        return (self, *self.below.layers) if self.below else (self,)

    def line_of(self, key: str) -> int | None:
        start = max(0, self.text.find("[tool.torchship")) if self.path else 0
        name = rf"[\"']?{re.escape(key)}[\"']?[ \t]*[=\].]"
        # The second form finds a dotted key, and one in an inline table.
        for before in (r"^[ \t]*(\[+[\w.-]*)?", r"^[^#\n]*[.{,\[][ \t]*"):
            if found := re.compile(before + name, re.M).search(self.text, start):
                return self.text.count("\n", 0, found.start()) + 1
        return None

    def error(self, key: str, message: str, fix: str) -> BadInputError:
        if self.path is None:
            return _in_settings(message, fix, self.line_of(key))
        return BadInputError(message, fix=fix, file=self.path, line=self.line_of(key))

    def under(self, settings: str, directory: Path) -> Config:
        """This config, outranked by the option `settings` of the project in `directory`."""
        if not settings.strip():
            return self
        try:
            text = files.decode(os.fsencode(settings), SETTINGS)
            document = dict(documents.parse_toml(text, SETTINGS))
        except BadInputError as error:
            line = error.line or settings.rstrip().count("\n") + 1
            raise _in_settings(error.message, error.fix, line) from error
        # A source distribution has no folder yet.
        layer = Config(text=text, folder=Path() if directory.is_file() else directory, below=self)
        table = _own_table(layer, document)
        if table is None:
            return replace(layer, table=document)
        if len(document["tool"]) == 1:
            del document["tool"]
        if twice := sorted(table.keys() & document.keys()):
            message = f"{twice[0]!r} stands both at the top and under [tool.torchship]."
            raise layer.error(twice[0], message, "Keep one of them.")
        return replace(layer, table=document | table)


def _in_settings(message: str, fix: str, line: int | None) -> BadInputError:
    """An error in the option `settings`.

    The place is in the message, since GitHub shows an annotation's file only if it exists.
    """
    return BadInputError(placed(message, SETTINGS, line), fix=fix)


def _own_table(config: Config, document: Mapping[str, Any]) -> dict[str, Any] | None:
    tools = document.get("tool")
    tools = tools if isinstance(tools, dict) else {}
    for name in tools:
        if name != "torchship" and re.sub(r"[-_ ]", "", name.lower()) == "torchship":
            raise config.error(name, f"[tool.{name}] would be ignored.", "Write [tool.torchship].")
    table = tools.get("torchship")
    if table is None or isinstance(table, dict):
        return table
    raise config.error("torchship", "tool.torchship is not a table.", "Write [tool.torchship].")


def _read(path: Path) -> Config:
    config = Config(path, text=files.read_text(path), folder=path.parent)
    document = documents.parse_toml(config.text, path)
    table = _own_table(config, document)
    if table is None:
        table = {} if path.name == "pyproject.toml" else dict(document)
    return replace(config, table=table)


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
    for layer in config.layers:
        _check_table(layer, own, shared)


def _check_table(config: Config, own: Mapping[str, set[str]], shared: set[str]) -> None:
    for key, value in config.table.items():
        if key in own and isinstance(value, dict):
            if unknown := value.keys() - own[key]:
                inner = min(unknown)
                fix = nearest(inner, own[key]) if own[key] else f"{key} has no config keys."
                raise config.error(inner, f"Unknown key {inner!r} in [tool.torchship.{key}].", fix)
        elif key not in shared:
            tables = [f"[tool.torchship.{name}]" for name, known in own.items() if key in known]
            fix = f"Move it to {' or '.join(tables)}." if tables else nearest(key, {*shared, *own})
            raise config.error(key, f"Unknown key {key!r} in [tool.torchship].", fix)
