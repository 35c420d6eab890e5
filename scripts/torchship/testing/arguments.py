"""Hands the words after `--` to a test command."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from torchship.core.errors import BadInputError
from torchship.platforms.command import UserCommand

PLACEHOLDER = "{arguments}"
_PLACE = re.compile(rf"(?<!\$){re.escape(PLACEHOLDER)}")
# What a shell takes as text: an escape, quotes and a comment's words.
_TEXT = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?<=(?<!\S)#)[^\n]*""", re.DOTALL)
# After one of these, the end of the line may belong to another program than the tests.
_SEVERAL = re.compile(r"[\n;|`]|(?<![<>])&(?!>)|(?<!\S)#|(?<!\$)\(|\b(ba)?sh\s+-\w*c\b")
_SCRIPTS = (".py", ".sh", ".bash", ".bat", ".cmd", ".ps1")
_READS_ARGUMENTS = re.compile(r"\$\{?[@*1]|\bgetopts\b")


def _quoted(word: str) -> str:
    """Empty quotes keep `{files}`, `{project}` and `#` from being read as such later."""
    return shlex.quote(word).replace("{", "{''").replace("#", "''#")


def _is_script(command: str, project: Path) -> bool:
    """Whether it is a script of the project. One that would drop its arguments is refused."""
    path = project / command.removeprefix("{project}/")
    if not (path.suffix.lower() in _SCRIPTS and os.path.isfile(path)):
        return False
    is_bash = path.suffix.lower() in (".sh", ".bash")
    if is_bash and not _READS_ARGUMENTS.search(path.read_text(errors="replace")):
        raise BadInputError(
            f"{command} does not read its arguments.",
            fix='Write "$@" in it, after the program that runs the tests.',
        )
    if is_bash and UserCommand("test command", command, project).argv({})[-1] != str(path):
        raise BadInputError(
            f"On this system, {command} alone cannot be given arguments.",
            fix=f"Write the test command as `bash -e {command}`.",
        )
    return True


def handed_to(command: str, words: Sequence[str], project: Path) -> tuple[str, Sequence[str]]:
    """The command with the words in it, and those that must follow it because it is a script."""
    alone = command.removesuffix(f" {PLACEHOLDER}")
    if words and _is_script(alone, project):
        return alone, words
    text = " ".join(map(_quoted, words))
    syntax = _TEXT.sub(lambda found: "_" * len(found[0]), command)
    if places := list(_PLACE.finditer(syntax)):
        for place in reversed(places):
            command = command[: place.start()] + text + command[place.end() :]
        return command.strip(), ()
    if words and _SEVERAL.search(syntax):
        raise BadInputError(
            "The test command has several parts, and does not say which gets the arguments.",
            details=[command],
            fix=f"Write {PLACEHOLDER} there, outside quotes, as in `make && pytest {PLACEHOLDER}`.",
        )
    return f"{command} {text}" if words else command, ()
