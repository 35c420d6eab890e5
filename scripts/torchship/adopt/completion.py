"""Completion scripts for bash, zsh and fish, made from the option declarations."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from torchship.adopt.commands import CompletionOptions
from torchship.cli import parser, registry
from torchship.core.options import Command, Outputs


@dataclass(frozen=True)
class _Word:
    """A flag, or with an empty `flag` the command's arguments."""

    flag: str
    help: str
    takes_value: bool = False
    choices: tuple[str, ...] = ()
    files: bool = False


def _words(command: Command) -> Iterator[_Word]:
    for each in parser.all_declared(command):
        text = re.split(r"\.(?: |$)", each.traits.help.replace("`", ""))[0]
        choices = parser.choices(each)
        files = parser.item_type(each) is Path or "FILE" in each.traits.metavar
        if each.traits.positional:
            yield _Word("", text, True, choices, not choices)
        for flag in parser.flags(each):
            yield _Word(flag, text, not parser.is_switch(each), choices, files)
        if parser.is_switch(each) and each.default is not False:
            yield _Word(f"--no-{each.name}", f"Turn --{each.name} off")
    yield _Word("--help", "List the options")


_BASH = """\
_torchship() {{
    local word=${{COMP_WORDS[COMP_CWORD]}} flag=${{COMP_WORDS[COMP_CWORD - 1]}} offer='' match
    # Bash makes three words of --flag=value.
    if [[ $word == = ]]; then
        word=
    elif [[ $flag == = ]]; then
        flag=${{COMP_WORDS[COMP_CWORD - 2]}}
    elif [[ $word == -* ]]; then
        flag=-
    fi
    if ((COMP_CWORD == 1)); then
        offer={commands}
    else
        case "${{COMP_WORDS[1]}} $flag" in
{cases}
        esac
    fi
    COMPREPLY=()
    while read -r match; do COMPREPLY+=("$match"); done < <(compgen -W "$offer" -- "$word")
}}
# With no match, bash offers files.
complete -o default -F _torchship torchship"""


def _bash(commands: Iterable[Command]) -> str:
    cases, names = [], []

    def offer(pattern: str, words: Iterable[str]) -> None:
        cases.append(f"        {pattern}) offer={shlex.quote(' '.join(words))} ;;")

    for command in commands:
        names.append(command.name)
        words = list(_words(command))
        offer(f"'{command.name} -'", (word.flag for word in words if word.flag))
        for word in words:
            if word.choices:
                offer(f"'{command.name} {word.flag or command.name}'", word.choices)
    listed = shlex.quote(" ".join([*names, "--help", "--version"]))
    return _BASH.format(commands=listed, cases="\n".join(cases))


_ZSH = """\
#compdef torchship
_torchship() {{
    local -a names=(
{commands}
    )
    if ((CURRENT == 2)); then
        _describe command names
        return
    fi
    shift words
    ((CURRENT--))
    case $words[1] in
{cases}
    esac
}}
# The same text works from a file on fpath, and sourced.
if [[ $funcstack[1] == _torchship ]]; then _torchship "$@"; else compdef _torchship torchship; fi"""


def _zsh_specification(word: _Word) -> str:
    action = f"({' '.join(word.choices)})" if word.choices else "_files" if word.files else " "
    if not word.flag:
        return f"*:argument:{action}"
    text = re.sub(r"([\[\]:\\$])", r"\\\1", word.help)
    return f"*{word.flag}=[{text}]:value:{action}" if word.takes_value else f"{word.flag}[{text}]"


def _zsh(commands: Iterable[Command]) -> str:
    names, cases = [], []
    for command in commands:
        names.append("        " + shlex.quote(f"{command.name}:{command.summary}"))
        listed = (shlex.quote(_zsh_specification(word)) for word in _words(command))
        cases.append(" \\\n        ".join([f"    {command.name}) _arguments", *listed]) + " ;;")
    return _ZSH.format(commands="\n".join(names), cases="\n".join(cases))


def _fish_quoted(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def _fish(commands: Iterable[Command]) -> str:
    lines = [
        "function __torchship_runs",
        "    set -l words (commandline -opc)",
        '    test "$words[2]" = "$argv[1]"',
        "end",
        "complete -c torchship -f",
    ]
    for command in commands:
        start = "complete -c torchship -n"
        summary = _fish_quoted(command.summary)
        lines.append(f"{start} __torchship_runs -a {command.name} -d {summary}")
        for word in _words(command):
            parts = [start, f"'__torchship_runs {command.name}'"]
            if word.flag:
                parts += ["-l", word.flag[2:], "-d", _fish_quoted(word.help)]
                parts += ["-r" if word.files else "-x"] * word.takes_value
            parts += ["-F"] * word.files
            parts += ["-a", _fish_quoted(" ".join(word.choices))] * bool(word.choices)
            lines.append(" ".join(parts))
    return "\n".join(lines)


def print_script(options: CompletionOptions) -> Outputs:
    write = {"bash": _bash, "zsh": _zsh, "fish": _fish}[options.shell]
    return {"script": write(registry.commands().values())}
