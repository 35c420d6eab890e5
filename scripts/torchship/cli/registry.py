"""Collects the commands that each job declares in its `commands` module."""

from __future__ import annotations

import functools
import importlib
from pathlib import Path

from torchship.core.options import Command


def _modules() -> list[Path]:
    return sorted(Path(__file__).parent.parent.rglob("commands.py"))


def _declared_in(module: Path) -> tuple[Command, ...]:
    return tuple(
        importlib.import_module(
            "torchship."
            + ".".join(module.relative_to(Path(__file__).parent.parent).with_suffix("").parts)
        ).COMMANDS
    )


@functools.cache
def commands() -> dict[str, Command]:
    found = [command for module in _modules() for command in _declared_in(module)]
    return {command.name: command for command in sorted(found, key=lambda each: each.name)}


def find(name: str) -> Command | None:
    """Importing every job's declarations would double the start-up time of a quick command."""
    likely = [module for module in _modules() if f'name="{name}"' in module.read_text("utf-8")]
    found = (each for module in likely for each in _declared_in(module) if each.name == name)
    return next(found, None) or commands().get(name)
