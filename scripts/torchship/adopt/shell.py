"""Splits a script into simple commands, and finds those behind make, tox, nox and a script."""

from __future__ import annotations

import ast
import configparser
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from torchship.adopt.installs import is_project_file
from torchship.adopt.migration import text_of
from torchship.project.setup_script import syntax

_QUOTED = r"""\$\{\{.*?\}\}|'[^']*'|"(?:\\.|[^"\\])*\""""
_COMMAND = re.compile(rf"(?:{_QUOTED}|[^;&\n]|(?<!&)&(?!&))+")
_KEYWORD = re.compile(r"(if|then|elif|else|fi)(?:\s+(.*))?", re.DOTALL)
_CONTROL = re.compile(r"(for|while|until|case|function|exit|trap)\b|[({]|\w+\s*\(\)|.*<<")
_TOX_KEYS = {"commands", "deps", "extras", "description", "usedevelop", "allowlist_externals"}


@dataclass(frozen=True)
class Branch:
    """An `if` of the shell."""

    condition: str
    then: list[str | Branch]
    otherwise: list[str | Branch]

    @property
    def text(self) -> str:
        parts = (*self.then, *self.otherwise)
        return "\n".join(each if isinstance(each, str) else each.text for each in parts)


def _block(parts: list[str], *ends: str) -> tuple[list[str | Branch], str, str]:
    """Take commands off `parts` up to a keyword of `ends`. Also gives that, and its rest."""
    found: list[str | Branch] = []
    while parts:
        keyword = _KEYWORD.fullmatch(part := parts.pop(0))
        if _CONTROL.match(part) or (keyword and keyword[1] not in ("if", *ends)):
            raise ValueError(part)
        if keyword and keyword[1] != "if":
            return found, keyword[1], keyword[2] or ""
        found.append(_branch(keyword[2] or "", parts) if keyword else part)
    if ends:
        raise ValueError(ends)
    return found, "", ""


def _branch(condition: str, parts: list[str]) -> Branch:
    more, _, first = _block(parts, "then")
    parts[:0] = filter(None, [first])
    then, end, rest = _block(parts, "elif", "else", "fi")
    otherwise: list[str | Branch] = []
    if end == "elif":
        otherwise, rest = [_branch(rest, parts)], ""
    elif end == "else":
        parts[:0] = filter(None, [rest])
        otherwise, _, rest = _block(parts, "fi")
    if rest:
        raise ValueError(rest)
    return Branch(" && ".join([condition, *map(str, more)]), then, otherwise)


def commands(script: str) -> list[str | Branch] | None:
    """None if the script has loops or functions, so that its lines alone do not say what runs."""
    code = re.sub(rf"({_QUOTED})|(?<!\S)#.*", r"\1", re.sub(r"(?m)^\s*#.*", "", script))
    found = (each.strip() for each in _COMMAND.findall(re.sub(r"\s*\\\n\s*", " ", code)))
    with suppress(ValueError, RecursionError):
        return _block(list(filter(None, found)))[0]
    return None


def holds(condition: str, folder: Path) -> bool | None:
    """Whether a test of plain words or of a file is true. None if only a run can tell."""
    word = r"""(?:[\w.+/][\w.+/-]*|"[\w .+/]*"|'[\w .+/]*')"""
    inner = rf" +({word} +[=!]?= +{word}|-[nzf] +{word}) +"
    if not (found := re.fullmatch(rf"\[{inner}\]|\[\[{inner}\]\]", condition)):
        return None
    match shlex.split(found[1] or found[2]):
        case [left, operator, right]:
            return (left == right) != (operator == "!=")
        case ["-f", name]:
            return None if re.search(r"^/|\.\.", name) else (folder / name).is_file()
        case [flag, text]:
            return bool(text) == (flag == "-n")
    return None


def with_variables(command: str, variables: Mapping[str, str]) -> str:
    def replacement(found: re.Match[str]) -> str:
        known = variables.get(found[1] or found[2] or "", "$")
        return known if re.fullmatch(r"[\w .,:=+/-]*", known) else found[0]

    return re.sub(r"\$\{(\w+)\}|\$(\w+)", replacement, command)


def is_plain(command: str) -> bool:
    """Whether it has no computed part, pipe or redirection."""
    bare = re.sub(_QUOTED, "", command)
    return (
        command.isprintable()
        and not re.search(r"[$`]", command)
        and not re.search(r"""[|&'"]|\s\d?[<>]""", bare)
    )


def _make(targets: list[str], folder: Path, depth: int = 0) -> str | None:
    text = (text_of(folder / "Makefile") or text_of(folder / "makefile")).replace("\\\n", " ")
    variables = dict(re.findall(r"(?m)^(\w+)\s*[:?]?=[ \t]*(.*)$", text))
    parts = []
    for target in targets:
        rule = re.search(
            rf"(?m)^{re.escape(target)}\s*:(?!=)([^#\n]*).*\n((?:\t.*\n?|#.*\n|\n)*)", text
        )
        if not rule or depth > 4 or re.search(r"(?m)^(if|export\b|include\b)", text):
            return None
        recipe = re.sub(r"\$[({](\w+)[)}]", lambda name: variables.get(name[1], name[0]), rule[2])
        first = _make(rule[1].split(), folder, depth + 1)
        # Each line has a shell of its own, so a `cd` ends with it.
        if first is None or re.search(r"\bcd\b", recipe):
            return None
        parts += [first, re.sub(r"(?m)^\t@?", "", recipe)]
    return "\n".join(parts)


def _tox(arguments: list[str], folder: Path) -> str | None:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(configparser.Error, KeyError):
        parser.read_string(text_of(folder / "tox.ini"))
        flag, name = arguments[-2:] if len(arguments) in (2, 3) else ("", "")
        own = dict(parser["testenv"]) if "testenv" in parser else {}
        if not re.fullmatch(r"py\d*", name):
            own |= parser[f"testenv:{name}"]
        if flag == "-e" and own.keys() <= _TOX_KEYS:
            extras = ",".join(own.get("extras", "").replace(",", " ").split())
            needs = [
                e if e.startswith("-") else shlex.quote(e)
                for e in own.get("deps", "").split("\n")
                if e
            ]
            own_package = f".[{extras}]" if extras else "."
            script = re.sub(r"\{posargs:?(.*?)\}", r"\1", own["commands"])
            script = f"pip install {own_package} {' '.join(needs)}\n{script}"
            return None if "{" in script else script
    return None


def _nox(arguments: list[str], folder: Path) -> str | None:
    if len(arguments) != 2 or arguments[0] not in ("-s", "--session", "--sessions", "-e"):
        return None
    for node in syntax(text_of(folder / "noxfile.py")).body:
        if not isinstance(node, ast.FunctionDef):
            continue
        marks = " ".join(map(ast.unparse, node.decorator_list))
        named = re.search(r"name='(.*?)'", marks)
        if (named[1] if named else node.name) != arguments[1] or re.search("param|python", marks):
            continue
        lines = []
        for statement in node.body[bool(ast.get_docstring(node)) :]:
            code = re.sub(r", \*session\.posargs", "", ast.unparse(statement))
            if not (call := re.fullmatch(r"session\.(install|run)\(((?:'[^'\\]*',? ?)+)\)", code)):
                return None
            words = shlex.join(re.findall(r"'(.*?)'", call[2]))
            lines.append(f"pip install {words}" if call[1] == "install" else words)
        return "\n".join(lines)
    return None


def behind(words: list[str], folder: Path) -> str | None:
    """The script that this command stands for, if files alone can tell."""
    program, *arguments = words
    if program in ("bash", "sh") and len(arguments) == 1:
        program, arguments = arguments[0], []
    if program.endswith((".sh", ".bash")) and not arguments and is_project_file(folder, program):
        return text_of(folder / program) or None
    if program == "make" and arguments:
        return _make(arguments, folder)
    reader = {"tox": _tox, "nox": _nox}.get(program)
    return reader(arguments, folder) if reader else None
