"""Builds the argument parser and the help text from the declarations."""

from __future__ import annotations

import argparse
import typing
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NoReturn

from torchship import __version__
from torchship.core import values
from torchship.core.errors import BadInputError, nearest
from torchship.core.options import Command, CommonOptions, Declared, declared


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        fix = f"See `{self.prog} --help`."
        if "expected one argument" in message:
            fix = f"Give it a value. Write one that starts with a dash as --name=-x. {fix}"
        raise BadInputError(f"{message[0].upper()}{message[1:]}.", fix=fix)


def all_declared(command: Command) -> tuple[Declared, ...]:
    own = declared(command.options)
    names = {each.name for each in own}
    return (*own, *(each for each in declared(CommonOptions) if each.name not in names))


def is_switch(each: Declared) -> bool:
    return values.without_none(each.type) is bool


def item_type(each: Declared) -> Any:
    kind = values.without_none(each.type)
    return typing.get_args(kind)[0] if values.is_list(kind) else kind


def choices(each: Declared) -> tuple[str, ...]:
    kind = item_type(each)
    return typing.get_args(kind) if typing.get_origin(kind) is Literal else ()


def metavar(each: Declared) -> str:
    if each.traits.metavar:
        return each.traits.metavar
    if each.traits.positional:
        return each.name.upper()
    if values.is_mapping(each.type):
        return "NAME=VALUE"
    by_type = {Path: "PATH", int: "N", float: "N"}
    return "|".join(choices(each)) or by_type.get(item_type(each), each.name.split("-")[-1].upper())


def default_text(each: Declared) -> str:
    """The default in Markdown, or '' when there is nothing to say."""
    default = each.default
    if each.traits.default_text or each.required:
        return each.traits.default_text
    if isinstance(default, bool):
        return f"`{str(default).lower()}`"
    if isinstance(default, tuple):
        return ", ".join(f"`{item}`" for item in default)
    return "" if default in (None, "", {}) else f"`{default}`"


def flags(each: Declared) -> list[str]:
    if each.traits.secret or each.traits.positional:
        return []
    return [f"--{name}" for name in each.names]


def _add(group: argparse._ActionsContainer, each: Declared) -> None:
    default = default_text(each)
    text = f"{each.traits.help} Default: {default}." if default else each.traits.help
    text = text.replace("%", "%%").replace("`", "")
    if each.traits.positional:
        count = "*" if values.is_list(each.type) else "?"
        group.add_argument(each.attribute, nargs=count, metavar=metavar(each), help=text)
    elif is_switch(each):
        switch: dict[str, Any] = {"dest": each.attribute, "action": "append_const"}
        group.add_argument(*flags(each), const=True, help=text, **switch)
        opposite = argparse.SUPPRESS if each.default is False else f"Turn --{each.name} off."
        group.add_argument(f"--no-{each.name}", const=False, help=opposite, **switch)
    elif flags(each):
        group.add_argument(
            *flags(each), dest=each.attribute, action="append", metavar=metavar(each), help=text
        )


def _parser(command: Command) -> _Parser:
    secrets = [each for each in declared(command.options) if each.traits.secret and each.traits.env]
    parser = _Parser(
        prog=f"torchship {command.name}",
        description=command.summary,
        usage=usage(command),
        epilog=" ".join(f"{each.traits.env}: {each.traits.help}" for each in secrets) or None,
        allow_abbrev=False,
    )
    common = parser.add_argument_group("options of every command")
    for each in all_declared(command):
        _add(parser if each in declared(command.options) else common, each)
    return parser


def usage(command: Command) -> str:
    words = [f"torchship {command.name} [OPTIONS]"]
    for each in declared(command.options):
        if each.traits.positional:
            name = metavar(each) + "..." * values.is_list(each.type)
            words.append(name if each.required else f"[{name}]")
    return " ".join(words)


def _spell_switches(arguments: Iterable[str], switches: set[str]) -> Iterable[str]:
    """Accept --dry-run=false, which is how a script passes a variable on."""
    for argument in arguments:
        flag, equals, value = argument.partition("=")
        if equals and flag in switches:
            argument = flag if values.boolean(value) else f"--no-{flag[2:]}"
        yield argument


def parse(command: Command, arguments: Sequence[str]) -> dict[str, list[Any]]:
    """Every occurrence of each option, by attribute, still as text."""
    options = all_declared(command)
    positionals = [each for each in options if each.traits.positional]
    end = arguments.index("--") if "--" in arguments else len(arguments)
    switches = {flag for each in options if is_switch(each) for flag in flags(each)}
    parsed, unknown = _parser(command).parse_known_intermixed_args(
        list(_spell_switches(arguments[:end], switches))
    )
    for word in unknown:
        if word.startswith("-"):
            known = [flag for each in options for flag in flags(each)]
            name = word.partition("=")[0]
            raise BadInputError(f"{command.name} has no option {name}.", fix=nearest(name, known))
    found = {
        attribute: value if isinstance(value, list) else [value]
        for attribute, value in vars(parsed).items()
        if value not in (None, [])
    }
    for word in (*unknown, *arguments[end + 1 :]):
        room = [e for e in positionals if values.is_list(e.type) or e.attribute not in found]
        if not room:
            raise BadInputError(
                f"{command.name} does not expect the argument {word!r}.",
                fix=f"Separate the items of a list with commas. Usage: {usage(command)}",
            )
        found.setdefault(room[0].attribute, []).append(word)
    return found


def overview(commands: Mapping[str, Command]) -> str:
    width = max(map(len, commands), default=0)
    return "\n".join(
        [
            f"torchship {__version__}: wheels and docs for PyTorch libraries",
            "",
            "usage: torchship COMMAND [OPTIONS]",
            "",
            *(f"  {name:{width}}  {command.summary}" for name, command in commands.items()),
            "",
            "`torchship COMMAND --help` lists a command's options.",
        ]
    )
