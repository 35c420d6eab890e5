"""Finds the commands, through a generated table of the modules that declare them."""

from __future__ import annotations

import functools
import importlib
import json
from pathlib import Path

from torchship.core.options import Command

TABLE = Path(__file__).with_name("commands.json")


@functools.cache
def _modules() -> dict[str, str]:
    return dict(json.loads(TABLE.read_bytes()))


def find(name: str) -> Command | None:
    """The command of this name, for which only its own module is imported.

    Importing every job's declarations would double the start-up time of a quick command.
    """
    module = _modules().get(name)
    declared = importlib.import_module(module).COMMANDS if module else ()
    return next((command for command in declared if command.name == name), None)


@functools.cache
def commands() -> dict[str, Command]:
    return {name: command for name in _modules() if (command := find(name))}
