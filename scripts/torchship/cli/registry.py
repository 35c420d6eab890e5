"""Collects the commands that each job declares in its `commands` module."""

from __future__ import annotations

import functools
import importlib
from pathlib import Path

from torchship.core.options import Command


@functools.cache
def commands() -> dict[str, Command]:
    package = Path(__file__).parent.parent
    found = [
        command
        for module in package.glob("*/commands.py")
        for command in importlib.import_module(f"torchship.{module.parent.name}.commands").COMMANDS
    ]
    return {command.name: command for command in sorted(found, key=lambda each: each.name)}
