"""Builds the argument parser, with its help text and its completions, from the declarations."""

from __future__ import annotations

import argparse
import functools
import os
import shlex
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NoReturn

from torchship import __version__
from torchship.cli import brief_help
from torchship.core import report, values
from torchship.core.errors import BadInputError, nearest
from torchship.core.options import Command, CommonOptions, Declared, declared

COMMON = "Common options"
_HELP = "Show this help."
PLUMBING = "Commands that only the reusable workflows need"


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


def sections(command: Command) -> dict[str, list[Declared]]:
    """The options under their titles, in the order to show them. A list may be empty."""
    own = f"Options of {command.name}"
    found: dict[str, list[Declared]] = {COMMON: [], own: []}
    for each in declared(command.options):
        common = each.traits.positional or each.traits.common
        found.setdefault(COMMON if common else each.section or own, []).append(each)
    found[COMMON].sort(key=lambda each: not each.traits.positional)
    return found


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
    default = "the current folder" if each.default == Path() else default_text(each)
    text = f"{each.traits.help} Default: {default}." if default else each.traits.help
    text = text.replace("%", "%%").replace("`", "")
    settings: dict[str, Any] = {"metavar": metavar(each), "help": text}
    if each.traits.positional:
        count = "*" if values.is_list(each.type) else "?"
        action = group.add_argument(each.attribute, nargs=count, **settings)
    elif is_switch(each):
        switch: dict[str, Any] = {"dest": each.attribute, "action": "append_const"}
        action = group.add_argument(*flags(each), const=True, help=text, **switch)
        opposite = argparse.SUPPRESS if each.default is False else f"Turn --{each.name} off."
        group.add_argument(f"--no-{each.name}", const=False, help=opposite, **switch)
    else:
        action = group.add_argument(*flags(each), dest=each.attribute, action="append", **settings)
    # Without a completer, argcomplete offers files.
    files = each.traits.positional or item_type(each) is Path or "FILE" in each.traits.metavar
    if choices(each) or not files:
        vars(action)["completer"] = lambda **_: choices(each)


def _all_sections(command: Command) -> dict[str, list[Declared]]:
    shown = sections(command)
    shown[COMMON] += all_declared(command)[len(declared(command.options)) :]
    return shown


def _label(each: Declared) -> str:
    if each.traits.positional:
        return metavar(each)
    if is_switch(each):
        return f"--{each.name}" if each.default is False else f"--[no-]{each.name}"
    return f"--{each.name} {metavar(each)}"


def help_text(command: Command) -> str:
    """The whole help if it fits two screens, and else its beginning."""
    formatter = functools.partial(argparse.HelpFormatter, width=brief_help.WIDTH)
    whole = _parser(command, functools.partial(_Parser, formatter_class=formatter)).format_help()
    if len(whole.splitlines()) <= brief_help.MOST_LINES:
        return whole.rstrip()
    listed = {
        title: entries
        for title, options in _all_sections(command).items()
        if (entries := [(_label(e), e.traits.help) for e in options if not e.traits.secret])
    }
    return brief_help.brief(command.name, usage(command), command.summary, listed)


class _Help(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        report.result(help_text(self.const))
        parser.exit()


def _parser(command: Command, make: Callable[..., _Parser] = _Parser) -> _Parser:
    secrets = [each for each in declared(command.options) if each.traits.secret and each.traits.env]
    parser = make(
        prog=f"torchship {command.name}",
        description=command.summary,
        usage=usage(command),
        epilog=" ".join(f"{each.traits.env}: {each.traits.help}" for each in secrets) or None,
        allow_abbrev=False,
        add_help=False,
    )
    for title, options in _all_sections(command).items():
        group = parser.add_argument_group(title)
        for each in options:
            if not each.traits.secret:
                _add(group, each)
        if title == COMMON:
            group.add_argument("-h", "--help", action=_Help, nargs=0, const=command, help=_HELP)
            group.add_argument("--help-all", action="help", help=argparse.SUPPRESS)
    return parser


def complete(commands: Mapping[str, Command]) -> None:
    """If a shell is asking what to offer for Tab, answer it and exit."""
    if "_ARGCOMPLETE" in os.environ:
        import argcomplete

        root = _Parser(prog="torchship")
        root.add_argument("--version", action="store_true", help="Print the version.")
        add = root.add_subparsers().add_parser
        for name, command in commands.items():
            _parser(command, functools.partial(add, name, help=command.summary))
        argcomplete.autocomplete(root, always_complete_options=False)


def usage(command: Command) -> str:
    words = [f"torchship {command.name} [OPTIONS]"]
    for each in declared(command.options):
        if each.traits.positional:
            name = f"{metavar(each)}..." if values.is_list(each.type) else metavar(each)
            words.append(name if each.required else f"[{name}]")
    trailing = (each for each in declared(command.options) if each.traits.after_dashes)
    return " ".join([*words, *(f"[-- {metavar(each)}...]" for each in trailing)])


def _spell_switches(arguments: Iterable[str], switches: set[str]) -> Iterable[str]:
    """Accept --dry-run=false, which is how a script passes a variable on."""
    for argument in arguments:
        flag, equals, value = argument.partition("=")
        if equals and flag in switches:
            argument = flag if values.boolean(value) else f"--no-{flag[2:]}"
        yield argument


def _fits(each: Declared, word: str) -> bool:
    """Whether the word looks like a value of this option. Any word would fit plain text."""
    kind = item_type(each)
    if kind is Path:
        return os.path.exists(word) or not word[:1].isdigit()
    if kind in (str, values.Word) or is_switch(each):
        return each.required
    try:
        values.convert(word, each.type, how=each.traits.split)
    except BadInputError:
        return False
    return True


def _advice(command: Command, word: str, before: Sequence[str]) -> str:
    """What to do about a word that no option takes. `before` are the words up to it."""
    options = declared(command.options)
    by_flag = {flag: each for each in options if not is_switch(each) for flag in flags(each)}
    # It may be meant as more of the value of `--name=value` or `--name value`.
    near = [each.partition("=")[0] for each in before[-1:]] + list(before[-2:-1])
    owner = next((by_flag[each] for each in near if each in by_flag), None)
    if owner and not os.path.exists(word):
        if values.is_mapping(owner.type) or owner.traits.split is values.Split.LINES:
            return f"Repeat --{owner.name} for each value."
        if values.is_list(owner.type):
            return f"Separate the items of --{owner.name} with commas."
        return f"If it is part of the value of --{owner.name}, put that in quotes."
    if taken := next((each for each in options if each.traits.positional), None):
        return f"It takes one {metavar(taken)}. Usage: {usage(command)}"
    likely = [e for e in options if flags(e) and (e.traits.common or e.required)] or options
    if fitting := next((each for each in likely if flags(each) and _fits(each, word)), None):
        return f"It takes only options. Did you mean `--{fitting.name} {shlex.quote(word)}`?"
    return f"It takes only options, which `torchship {command.name} --help` lists."


def parse(command: Command, arguments: Sequence[str]) -> dict[str, list[Any]]:
    """Every occurrence of each option, by attribute, still as text."""
    options = all_declared(command)
    positionals = [each for each in options if each.traits.positional]
    end = arguments.index("--") if "--" in arguments else len(arguments)
    switches = {flag for each in options if is_switch(each) for flag in flags(each)}
    # argparse would drop the value `--`, so it goes as a list.
    dashes = {f"--{e.name}=--": f'--{e.name}=["--"]' for e in options if e.traits.after_dashes}
    parsed, unknown = _parser(command).parse_known_intermixed_args(
        [dashes.get(each, each) for each in _spell_switches(arguments[:end], switches)]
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
    rest = list(arguments[end + 1 :])
    trailing = next((each for each in options if each.traits.after_dashes), None)
    # `test-wheel -- WHEEL` names its wheel.
    is_short = any(each.required and each.attribute not in found for each in positionals)
    if trailing and rest and not (is_short and not rest[0].startswith("-")):
        found.setdefault(trailing.attribute, []).append(rest)
        rest = []
    for word in (*unknown, *rest):
        room = [e for e in positionals if values.is_list(e.type) or e.attribute not in found]
        if not room:
            place = max(index for index, each in enumerate(arguments) if each == word)
            raise BadInputError(
                f"{command.name} does not expect the argument {word!r}.",
                fix=_advice(command, word, arguments[:place]),
            )
        found.setdefault(room[0].attribute, []).append(word)
    return found


def overview(commands: Mapping[str, Command]) -> str:
    width = max(map(len, commands), default=0)
    lines = [f"torchship {__version__}: wheels and docs for PyTorch libraries", ""]
    lines += ["usage: torchship COMMAND [OPTIONS]", ""]
    lines.append("Commands:")
    for each in commands.values():
        if not each.plumbing:
            lines += brief_help.wrapped(each.summary, width + 4, f"  {each.name}")
    if plumbing := [each.name for each in commands.values() if each.plumbing]:
        lines += ["", f"{PLUMBING}:", *brief_help.wrapped(", ".join(plumbing), 2)]
    lines.append("")
    return "\n".join([*lines, "`torchship COMMAND --help` lists a command's options."])
