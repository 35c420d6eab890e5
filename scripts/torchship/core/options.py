"""One declaration per option gives the flag, the config key, the action input and the docs."""

from __future__ import annotations

import dataclasses
import functools
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

from torchship.core import settings
from torchship.core.errors import BadInputError
from torchship.core.values import Split

Outputs = dict[str, object]
Value = TypeVar("Value")


@dataclass(frozen=True, kw_only=True)
class Traits:
    """How an option may be given.

    config: 'shared' is read from [tool.torchship] and from the command's own table,
        'command' only from [tool.torchship.<command>], 'none' from neither.
    env: a variable that ranks below a flag and above the config.
    secret: has no flag and no config key, and is hidden from all output.
    aliases: other names, as flags and as action inputs.
    action_default: an expression for the input's default, such as '${{ github.token }}'.
    default_text: how the docs describe a default that is worked out at run time.
    """

    help: str
    config: Literal["shared", "command", "none"] = "command"
    positional: bool = False
    split: Split = Split.WORDS
    env: str = ""
    secret: bool = False
    aliases: tuple[str, ...] = ()
    in_action: bool = True
    action_default: str = ""
    default_text: str = ""
    metavar: str = ""


def option(default: Any = MISSING, **traits: Any) -> Any:
    """Declare a field of an `Options` dataclass. With no default it is required.

    The field's type decides how text is read: see `torchship.core.values.convert`.
    """
    declared = Traits(**traits)
    if declared.secret:
        declared = dataclasses.replace(declared, config="none")
    metadata = {"traits": declared}
    if isinstance(default, dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata, repr=not declared.secret)


@dataclass(frozen=True, kw_only=True)
class Options:
    """The base of every command's options. A field named `directory` says where the config is."""

    origins: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)

    def given(self, attribute: str) -> bool:
        """Whether the user set this option, in any way."""
        return attribute in self.origins


@dataclass(frozen=True, kw_only=True)
class CommonOptions(Options):
    json: bool = option(
        False,
        help="Print the outputs as one JSON object on stdout.",
        config="none",
        in_action=False,
    )
    config: Path | None = option(
        None,
        help="The config file.",
        default_text="`torchship.toml` or `pyproject.toml` in the project",
        config="none",
    )
    cache_dir: Path | None = option(
        None,
        help="Where downloads, environments and compiler output are kept.",
        default_text="`~/.cache/torchship`",
        config="none",
        env=settings.CACHE_DIR_VARIABLE,
    )
    offline: bool = option(
        False,
        help="Use only the cache and local files.",
        config="none",
        env=settings.OFFLINE_VARIABLE,
    )
    verbose: bool = option(
        False,
        help="Print the output of every tool, as in GitHub Actions.",
        config="none",
        env=settings.VERBOSE_VARIABLE,
    )


@dataclass(frozen=True)
class Declared:
    attribute: str
    type: Any
    default: Any
    traits: Traits

    @property
    def name(self) -> str:
        return self.attribute.rstrip("_").replace("_", "-")

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *self.traits.aliases)

    @property
    def required(self) -> bool:
        return self.default is MISSING


def declared(options: type[Options]) -> tuple[Declared, ...]:
    # mypy takes a frozen dataclass's own type for unhashable, and a plain `type` for hashable.
    plain: type = options
    return _declared(plain)


@functools.cache
def _declared(options: type) -> tuple[Declared, ...]:
    hints = typing.get_type_hints(options)
    return tuple(
        Declared(
            each.name,
            hints[each.name],
            each.default if each.default_factory is MISSING else each.default_factory(),
            each.metadata["traits"],
        )
        for each in dataclasses.fields(options)
        if "traits" in each.metadata
    )


@dataclass(frozen=True, kw_only=True)
class Command:
    """A command and its composite action. Each job lists its own as `commands.COMMANDS`.

    function: 'module:name', imported only when the command runs. It takes the options
        and returns the outputs.
    outputs: the description of each output, by name.
    lock: the file of scripts/locks that the launcher installs for this command.
    prints: the output that goes to stdout when --json is not given.
    """

    name: str
    summary: str
    options: type[Options]
    function: str
    outputs: Mapping[str, str] = field(default_factory=dict)
    lock: Literal["light", "build", "publish"] = "build"
    prints: str = ""
    has_action: bool = True

    def load(self) -> Callable[[Any], Outputs]:
        import importlib

        module, _, name = self.function.partition(":")
        function: Callable[[Any], Outputs] = getattr(importlib.import_module(module), name)
        return function


def only_one(values: Sequence[Value], name: str) -> Value | None:
    """For a command that works on one cell, of an option that may list several."""
    if len(values) > 1:
        raise BadInputError(
            f"This command takes one {name}, and got {', '.join(map(str, values))}.",
            fix=f"Choose one with --{name}.",
        )
    return values[0] if values else None
